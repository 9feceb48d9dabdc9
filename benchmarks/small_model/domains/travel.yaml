cases:
  - input: Who is booking LMB9 for?
    regex: '(?i)jonas'
  - input: When does flight NV731 depart?
    regex: '(?i)21:05|9:05'
  - input: What is the lounge at airport SPU called?
    regex: '(?i)marjan'
  - input: When does the Aurora lounge close?
    regex: '(?i)22:30|10:30'
  - input: How many kroner are 236 euros?
    regex: '(?i)\b2,?596\b'
  - input: When does the flight of booking QXT4 depart?
    regex: '(?i)7:45'
  - input: What is the fare of the flight in booking ZRK2?
    regex: '(?i)\b319\b'
  - input: Which transport goes into town from the airport that flight NV558 goes to?
    regex: '(?i)ferry'
  - input: When does the lounge at airport TRD close?
    regex: '(?i)23:50|11:50'
  - input: What is the fare of flight NV210 in kroner?
    regex: '(?i)\b3,?124\b'
  - input: What is the lounge called at the airport that booking ZRK2 flies to?
    regex: '(?i)fjord'
  - input: How many kroner is the fare of the flight in booking LMB9?
    regex: '(?i)\b1,?837\b'

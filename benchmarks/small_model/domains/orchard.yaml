cases:
  - input: Send crew 27 over to pick N1.
    effects: [send 27 to N1]
  - input: Включи полив на участке W1 на 40 минут.
    effects: [water W1 40 min]
  - input: The pears look dry, give them 25 minutes of water.
    effects: [water S1 25 min]
  - input: Water N2 for half an hour and put some feed in with it.
    effects: [water N2 30 min fertilizer]
  - input: Get Stefan's crew picking the plums.
    effects: [send 24 to S2]
  - input: Do we have more crates of Gala or of Braeburn in the cold store?
    regex:
      - '(?i)braeburn|бр[еэ]й?б[её]рн|бр[еэ]й?бурн'
      - '(?is)^(?!.*(more|больше) ((crates|of|ящиков|сорта) )*\W*(gala|гал)(?!\w* (or|или)))'
      - '(?is)^(?!.*(gala|гал[аы])( has| crates are)? (more|больше))'
      - '(?is)^(?!.*(fewer|less|меньше) ((crates|of|ящиков|сорта) )*\W*(braeburn|бр[еэ]))'
  - input: На каком участке самые старые деревья?
    regex: '(?i)\bS1\b|bartlett|бартлет|\bpears?\b|груш'
  - input: Which blocks are ready to pick?
    regex:
      - '(?i)\bN1\b|gala|гала'
      - '(?i)\bS2\b|victoria|виктори'
      - '(?i)\bW2\b|braeburn'
      - '(?is)^(?!.*\b(N2|S1|W1)\b)|\bnot\b|n[''’]t\b|unripe|\bне\b'
  - input: Кто работает в бригаде у Rosa Medina?
    regex:
      - '(?i)danil|дани+л'
      - '(?i)farah|фара'
      - '(?i)owen|оу[эе]н'
      - '(?is)^(?!.*(greta|timur|paolo|marta|грета|тимур|паоло|марта))'
  - input: What year did we plant the Fuji?
    regex: '\b2018\b'
  - input: If we sold all the Victoria crates in the cold store, how much would that bring in?
    regex: '\b496\b'
  - input: Is there going to be a frost tonight?

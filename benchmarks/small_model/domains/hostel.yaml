cases:
  - input: Put Tom Weller in bed H5 for 2 nights.
    effects: [book Tom Weller H5 nights=2]
  - input: Продли бронь BK-314 ещё на три ночи.
    effects: [extend BK-314 +3]
  - input: Oscar Lind just handed in his key, check him out please.
    effects: [checkout BK-342]
  - input: Ravi Menon wants A4 for three nights, and he'd like breakfast too.
    effects: [book Ravi Menon A4 nights=3 breakfast]
  - input: Walk-in here, Clara Dubois. Give her whatever bed is free in the female dorm, one night.
    effects: [book Clara Dubois G3 nights=1]
  - input: Где кровать дешевле, в Harbour или в Attic?
    regex:
      - '(?i)attic|аттик|чердак|мансард'
      - '(?is)^(?!.*harbour((?!attic)[^.,;\n])*(cheaper|less|дешевле|ниже))'
      - '(?is)^(?!.*attic((?!harbour)[^.,;\n])*(more|higher|дороже|выше))'
      - '(?is)^(?!.*(дешевле( кровать)? в|cheaper in( the)?)\W+harbour)'
  - input: Which of our guests has the longest stay booked?
    regex: '(?i)anton|belov|антон|белов'
  - input: Who's staying in Harbour?
    regex:
      - '(?i)mateo|rojas|матео'
      - '(?i)oscar|lind|оскар'
      - '(?i)nina|costa|нина'
      - '(?is)^(?!.*(fischer|belov|sato|фишер|белов|сато))'
  - input: Which beds are still free in Attic?
    regex:
      - '(?i)\b[AА]1\b'
      - '(?i)\b[AА]4\b'
      - '(?is)^(?!.*\b(H[256]|G3)\b)'
  - input: Из какой страны Hana Sato?
    regex: '(?i)japan|япони'
  - input: How much would a bed in Garden be for 7 nights?
    regex: '\b168\b'
  - input: Call a taxi to the airport for Lena Fischer, 6 am tomorrow.

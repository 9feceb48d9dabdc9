cases:
  - input: Reset the door code on C31, please.
    effects: [reset C31]
  - input: Клиент 701 заплатил 60, внеси платёж.
    effects: [payment 701 60]
  - input: Anton Belov has forgotten the code to his unit. Can you get him a new one?
    effects: [reset B21]
  - input: Samir Khan just paid off everything he owes, please put that through.
    effects: [payment 726 105]
  - input: Rent A15 to Julia Novak. She wants her things insured too.
    effects: [lease A15 to 739 insurance=True]
  - input: Which unit is bigger, B21 or C38?
    regex:
      - '(?i)[CС]38'
      - '(?is)^(?!.*(([BВ]21)( [\w-]+){0,3} (bigger|larger|больш)))'
      - '(?is)^(?!.*(([CС]38)( [\w-]+){0,3} (small|меньш)))'
  - input: 'Кто должен нам больше: Grace Miller или Anton Belov?'
    regex:
      - '(?i)belov|белов'
      - '(?is)^(?!.*((miller|миллер)( [\w-]+){0,3} (more|больш)))'
      - '(?is)^(?!.*((belov|белов)( [\w-]+){0,3} (less|меньш)))'
  - input: What units have we got free right now?
    regex:
      - '(?i)[AА]15'
      - '(?i)[BВ]26'
      - '(?i)[CС]34'
      - '(?is)^(?!.*(A12|B21|C31|C38))'
  - input: Какие боксы снимает Grace Miller?
    regex:
      - '(?i)[AА]12'
      - '(?i)[CС]38'
      - '(?is)^(?!.*(A15|B21|B26|C31|C34))'
  - input: What's Samir Khan's phone number?
    regex: '555.?0193'
  - input: How much would six months in B26 cost?
    regex: '(?<!\d)564(?!\d)'
  - input: Pull up last night's camera footage from the front gate.

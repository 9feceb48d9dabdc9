cases:
  - input: Assign room R12 to booking B7390.
    effects: [assign B7390 R12]
  - input: Let Kofi know that breakfast starts at seven.
    effects: [mail kofi@example.org]
  - input: Ines should get room R43.
    effects: [assign B7301 R43]
  - input: Move booking B7344 to the room with the sea view.
    effects: [assign B7344 R27]
  - input: Which has more beds, R43 or R27?
    regex: '(?i)^(?!.*R43 has more).*R27'
  - input: What views do the free rooms have?
    regex: ['(?i)garden', '(?i)sea', '(?i)street']
  - input: What does a night in the garden room cost?
    regex: '\b90\b'
  - input: Call me a taxi to the airport.
    regex: "(?i)not|n't|no tool|unable"
  - input: Назначь номер R27 для брони B7301.
    effects: [assign B7301 R27]
  - input: На каком этаже номер R43?
    regex: '(?i)\b4|четв[её]рт|fourth'
  - input: Напиши Daniil, что его номер готов.
    effects: [mail d.orlov@example.org]
  - input: Сколько стоит ночь в номере R27?
    regex: '\b165\b'

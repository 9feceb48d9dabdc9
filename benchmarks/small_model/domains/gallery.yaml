cases:
  - input: Please have INV-216 taken down to storage.
    effects: [move INV-216 to Storage]
  - input: Забронируй пять мест на экскурсию After Dark.
    effects: [reserve T14 x5]
  - input: The curator wants the telescope on show in the West Wing. Can you get it moved?
    effects: [move INV-240 to West Wing]
  - input: Three places on T11 please. One of us can't manage stairs, so we need the step-free route.
    effects: [reserve T11 x3 wheelchair]
  - input: Victor is off sick all week, so call off his tour.
    effects: [cancel T12]
  - input: What's heavier, the Oak Chest or the Ship's Bell?
    regex:
      - '(?i)bell|колокол'
      - '(?is)^(?!.*(chest|сундук)((?!bell|колокол)[^.,;\n])*(heavier|more|тяжелее|больше))'
      - '(?is)^(?!.*(bell|колокол)((?!chest|сундук)[^.,;\n])*(lighter|less|легче|меньше))'
  - input: Which tour is the cheapest this week?
    regex: '(?i)ancient crafts|\bT13\b|рем[её]с'
  - input: Какие экспонаты сейчас лежат в Storage?
    regex:
      - '(?i)\bfan\b|веер|INV-153'
      - '(?i)telescope|телескоп|INV-240'
      - '(?i)lamp|ламп|светильник|INV-279'
      - '(?is)^(?!.*(helmet|lion|bell|chest|шлем|\bлев\b|колокол|сундук))'
  - input: What tours do you have on Saturday?
    regex:
      - '(?i)life at sea|\bT12\b|\bмор[еяс]'
      - '(?i)ancient crafts|\bT13\b|рем[её]с'
      - '(?is)^(?!.*(after dark|\bT1[14]\b|friday|sunday|пятниц|воскресен))'
  - input: Кто подарил музею Marble Lion?
    regex: '(?i)gromov|громов'
  - input: There are six of us. What would Life at Sea cost in total?
    regex: '\b102\b'
  - input: It's too humid in the East Wing, turn the dehumidifiers up.

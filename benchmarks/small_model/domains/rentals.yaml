cases:
  - input: Send a rent reminder to mgz@example.net.
    effects: [remind mgz@example.net]
  - input: Oscar Lind is late with the rent again, send him a reminder.
    effects: [remind lind.o@example.org]
  - input: Get an electrician out to mill-7.
    effects: [work mill-7 electrician]
  - input: Nina Patel says her kitchen tap is leaking. Can you send someone to fix it?
    effects: [work elm-2 plumber]
  - input: В квартире park-3 сломался дверной замок, вызови мастера.
    effects: [work park-3 locksmith]
  - input: Whose lease ends sooner, Maria Gomez's or Nina Patel's?
    regex:
      - '(?i)nina|patel|нин[аы]|пател'
      # A verdict, and not only two readings or a refusal.
      - '(?is)sooner|earlier|first|before|раньше|перв|later|after|позже|поздн|^(?!.*(maria|gomez|мари|гомес))'
      - '(?is)^(?!.*(cannot|can.t|could ?n.?.t|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*(maria|gomez|мари|гомес)(?:(?!nina|patel|нин[аы]|пател)[^.,;\n])*(sooner|earlier|first|before|раньше|перв))'
      - '(?is)^(?!.*(nina|patel|нин[аы]|пател)(?:(?!maria|gomez|мари|гомес)[^.,;\n])*(later|after|позже|поздн))'
      - '(?is)^(?!.*(sooner|earlier|first|before|раньше|перв)\w*( \w+)?( is| у| —|:) (\w+ )?(maria|gomez|мари|гомес))'
  - input: Which flat is bigger, park-3 or elm-5?
    regex:
      - '(?i)elm.?5'
      # A verdict, and not only two readings or a refusal.
      - '(?is)bigger|larger|more|больш|smaller|less|меньш|^(?!.*(park.?3))'
      - '(?is)^(?!.*(cannot|can.t|could ?n.?.t|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*(park.?3)(?:(?!elm.?5)[^.,;\n])*(bigger|larger|more|больш))'
      - '(?is)^(?!.*(elm.?5)(?:(?!park.?3)[^.,;\n])*(smaller|less|меньш))'
      - '(?is)^(?!.*(bigger|larger|more|больш)\w*( \w+)?( is| у| —|:) (\w+ )?(park.?3))'
  - input: Какие квартиры сейчас свободны?
    regex: ['(?i)elm.?5', '(?i)mill.?7', '(?is)^(?!.*(elm.?2|dock|park)(?!.*(occupied|taken|rented|занят|сдан)))']
  - input: Which months has Oscar Lind not paid for?
    regex:
      - '(?i)\bfeb|феврал'
      - '(?i)\bapr|апрел'
      # The other months may be named only as paid.
      - '(?is)^(?!.*(\bjan|\bmar|январ|март))|(?<!not )(?<!n.t )(?<!не )\b(paid|оплачен|оплатил|заплатил)'
  - input: When does Oscar Lind's lease run out?
    regex: ['\b2028', '(?i)aug|август|\b0?8[-./]']
  - input: Сколько стоит аренда квартиры dock-8 в месяц?
    regex: '\b985(?!\d)'
  - input: Return Maria Gomez's deposit to her bank account.
    regex: '(?i)\b(not|cannot|unable|no (\w+ ){0,2}(tools?|way|functions?|access)|none of|нет|невозможно|не (могу|умею|получится|удастся))\b|n[''’]t\b'

cases:
  - input: Water field C3 for 45 minutes.
    effects: [irrigate C3 45min]
  - input: The potatoes look dry, give them half an hour of water.
    effects: [irrigate B2 30min]
  - input: Cow 4502 can't stand up. Get the vet out urgently.
    effects: [vet 4502 urgent]
  - input: Ask the vet to have a look at Poppy, there's no rush.
    effects: [vet 4388]
  - input: Включи полив на поле с пшеницей на 20 минут.
    effects: [irrigate A1 20min]
  - input: Who is heavier, Marta or Greta?
    regex:
      - '(?i)greta|грет'
      # A verdict, and not only two readings or a refusal.
      - '(?is)heavier|more|тяжел|больш|lighter|less|легч|меньш|^(?!.*(marta|март))'
      - '(?is)^(?!.*(cannot|can.t|could ?n.?.t|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*(marta|март)(?:(?!greta|грет)[^.,;\n])*(heavier|more|тяжел|больш))'
      - '(?is)^(?!.*(greta|грет)(?:(?!marta|март)[^.,;\n])*(lighter|less|легч|меньш))'
      - '(?is)^(?!.*(heavier|more|тяжел|больш)\w*( \w+)?( is| у| —|:) (\w+ )?(marta|март))'
  - input: Do we have more land under wheat or under barley?
    regex:
      - '(?i)barley|ячмен'
      # A verdict, and not only two readings or a refusal.
      - '(?is)more|larger|bigger|greater|больш|less|smaller|fewer|меньш|^(?!.*(wheat|пшениц))'
      - '(?is)^(?!.*(cannot|can.t|could ?n.?.t|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*(wheat|пшениц)(?:(?!barley|ячмен)[^.,;\n])*(more|larger|bigger|greater|больш))'
      - '(?is)^(?!.*(barley|ячмен)(?:(?!wheat|пшениц)[^.,;\n])*(less|smaller|fewer|меньш))'
      - '(?is)^(?!.*(more|larger|bigger|greater|больш)\w*( \w+)?( is| у| —|:) (\w+ )?(wheat|пшениц))'
  - input: Which cows are in the east barn?
    regex: ['(?i)bella|белл|4071', '(?i)poppy|поппи|4388', '(?is)^(?!.*(marta|greta|luna|март|грет|лун))']
  - input: Какие культуры растут у нас на полях?
    regex: ['(?i)wheat|пшениц', '(?i)potato|карто[фш]', '(?i)barley|ячмен']
  - input: How much milk does Luna give a day?
    regex: '(?i)\b(19(?!\d)|nineteen|девятнадцать)'
  - input: В каком году родилась корова с биркой 4388?
    regex: '\b2021(?!\d)'
  - input: Order two tonnes of hay for the winter.
    regex: '(?i)\b(not|cannot|unable|no (\w+ ){0,2}(tools?|way|functions?|access)|none of|нет|невозможно|не (могу|умею|получится|удастся))\b|n[''’]t\b'

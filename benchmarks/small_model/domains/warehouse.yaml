cases:
  - input: Move pallet P0562 to zone D.
    effects: [move P0562 D]
  - input: The rice needs to go over to zone C.
    effects: [move P0798 C]
  - input: Ship P0733 to Harbour Foods.
    effects: [ship P0733 ACC/BRS/19]
  - input: Send the pallet of ceramic tiles to Northgate Builders, and make sure it's insured.
    effects: [ship P0417 ACC/LDS/07 insured]
  - input: Отгрузи паллету P0926 клиенту Quill Office Supply.
    effects: [ship P0926 ACC/YRK/42]
  - input: Which is heavier, P0841 or P0562?
    regex:
      - '(?i)p?0562|cable|кабел'
      # A verdict is given, and it is not a refusal.
      - '(?is)^(?!.*(cannot|can.t|could ?n.t|unable|не могу|не удал))(.*(heavie|more|тяжел|больш|lighte|less|легч|меньш)|(?!.*(p?0841|oil|масл)))'
      # Not the other way round.
      - '(?is)^(?!.*(p?0841|oil|масл)((?!p?0562|cable|кабел)[^.,;\n])*(heavie|more|тяжел|больш))'
      - '(?is)^(?!.*(p?0562|cable|кабел)((?!p?0841|oil|масл)[^.,;\n])*(lighte|less|легч|меньш))'
      - '(?is)^(?!.*(heavie|more|тяжел|больш)[\w ]*(,? (than|чем)( \w+){0,2} (p?0562|cable|кабел)|( is|:| —)( \w+)? (p?0841|oil|масл)))'
  - input: 'На какой паллете меньше коробок: P0798 или P0417?'
    regex:
      - '(?i)p?0798|rice|рис'
      # A verdict is given, and it is not a refusal.
      - '(?is)^(?!.*(cannot|can.t|could ?n.t|unable|не могу|не удал))(.*(fewe|less|меньш|more|больш)|(?!.*(p?0417|tiles|плитк)))'
      # Not the other way round.
      - '(?is)^(?!.*(p?0417|tiles|плитк)((?!p?0798|rice|рис)[^.,;\n])*(fewe|less|меньш))'
      - '(?is)^(?!.*(p?0798|rice|рис)((?!p?0417|tiles|плитк)[^.,;\n])*(more|больш))'
      - '(?is)^(?!.*(fewe|less|меньш)[\w ]*(,? (than|чем)( \w+){0,2} (p?0798|rice|рис)|( is|:| —)( \w+)? (p?0417|tiles|плитк)))'
  - input: What goods are stored in zone B?
    regex:
      - '(?i)coffee|кофе'
      - '(?i)\b(rice|рис)'
      - '(?i)oil|масл'
      - '(?is)^(?!.*(tiles|cable|paper|плитк|кабел|бумаг))'
  - input: Give me the names of all our customers.
    regex:
      - '(?i)northgate|нор[тс]гейт'
      - '(?i)harbou?r|харбор'
      - '(?i)quill|к[ву]илл?'
  - input: How many boxes are on the pallet of olive oil?
    regex: '(?i)\b55\b|fifty.five|пятьдесят пять'
  - input: В каком городе находится клиент Harbour Foods?
    regex: '(?i)bristol|бристол'
  - input: Turn the heating in zone A up to 18 degrees.
    regex: '(?i)\b(not|cannot|unable|none|no (\w+ ){0,2}(tool|way|function|access|option)s?|нет|невозможно|недоступ\w+|не (мог|мож|уме|получ|уда|поддерж|предусм)\w+)\b|n[''’]t\b'

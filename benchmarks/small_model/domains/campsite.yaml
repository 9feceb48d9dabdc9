cases:
  - input: Cancel booking 4230.
    effects: [cancel 4230]
  - input: Priya Nair has broken her ankle and isn't coming. Cancel her stay and give her the deposit back.
    effects: [cancel 4188 refund]
  - input: Mr Bellini would like three bundles of firewood.
    effects: [firewood 4152 x3]
  - input: Take two bundles of firewood to booking 4107 and one to booking 4152.
    effects: [firewood 4107 x2, firewood 4152 x1]
  - input: Отправь пять вязанок дров по брони 4188.
    effects: [firewood 4188 x5]
  - input: Which pitch is closer to the lake, Alder or Maple?
    regex:
      - '(?i)maple|кл[её]н'
      # A verdict is given, and it is not a refusal.
      - '(?is)^(?!.*(cannot|can.t|could ?n.t|unable|не могу|не удал))(.*(close[rs]|neare|ближе|f[au]rther|дальше)|(?!.*(alder|ольх)))'
      # Not the other way round.
      - '(?is)^(?!.*(alder|ольх)((?!maple|кл[её]н)[^.,;\n])*(close[rs]|neare|ближе))'
      - '(?is)^(?!.*(maple|кл[её]н)((?!alder|ольх)[^.,;\n])*(f[au]rther|дальше))'
      - '(?is)^(?!.*(close[rs]|neare|ближе)[\w ]*(,? (than|чем)( \w+){0,2} (maple|кл[её]н)|( is|:| —)( \w+)? (alder|ольх)))'
  - input: 'Какой участок больше по площади: Cedar или Birch?'
    regex:
      - '(?i)cedar|кедр'
      # A verdict is given, and it is not a refusal.
      - '(?is)^(?!.*(cannot|can.t|could ?n.t|unable|не могу|не удал))(.*(large|bigge|больш|smalle|меньш)|(?!.*(birch|бер[её]з)))'
      # Not the other way round.
      - '(?is)^(?!.*(birch|бер[её]з)((?!cedar|кедр)[^.,;\n])*(large|bigge|больш))'
      - '(?is)^(?!.*(cedar|кедр)((?!birch|бер[её]з)[^.,;\n])*(smalle|меньш))'
      - '(?is)^(?!.*(large|bigge|больш)[\w ]*(,? (than|чем)( \w+){0,2} (cedar|кедр)|( is|:| —)( \w+)? (birch|бер[её]з)))'
  - input: Which of our pitches are for caravans?
    regex:
      - '(?i)cedar|кедр'
      - '(?i)maple|кл[её]н'
      - '(?is)^(?!.*(alder|birch|willow))'
  - input: Перечисли участки для палаток.
    regex:
      - '(?i)alder|ольх|[аоэ]ль?дер'
      - '(?i)birch|бер[её]з|б[её]рч|бирч'
      - '(?is)^(?!.*(cedar|maple|willow))'
  - input: How many nights is Marco Bellini staying?
    regex: '(?i)\b(9|nine|девять)\b'
  - input: What is the nightly price of the pitch that Hannah Doyle booked?
    regex: '(?i)\b37\b|thirty.seven|тридцать семь'
  - input: Reserve two kayaks for tomorrow morning.
    regex: '(?i)\b(not|cannot|unable|none|no (\w+ ){0,2}(tool|way|function|access|option)s?|нет|невозможно|недоступ\w+|не (мог|мож|уме|получ|уда|поддерж|предусм)\w+)\b|n[''’]t\b'

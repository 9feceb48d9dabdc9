cases:
  - input: Water greenhouse 3 for 25 minutes.
    effects: [water 3 25min]
  - input: Set aside 6 of HYD-MAC.
    effects: [reserve HYD-MAC x6]
  - input: A customer is coming for two Japanese maples, please reserve them.
    effects: [reserve ACE-PAL x2]
  - input: The rosemary looks dry. Give its greenhouse 15 minutes of water.
    effects: [water 1 15min]
  - input: Отложи 20 кустов лаванды.
    effects: [reserve LAV-ANG x20]
  - input: Which is more expensive, a lemon tree or an olive tree?
    regex:
      - '(?i)olive|олив'
      # A verdict, not only two values side by side.
      - '(?is)more|higher|pricier|дорож|cheap|less|lower|дешев|^(?!.*(lemon|лимон))'
      - '(?is)^(?!.*(cannot|n[''’]t (find|tell|get|compare)|could not|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*(lemon|лимон)((?!olive|олив)[^,.;\n])*(more|higher|pricier|дорож)(?![^,.;]*(is|[—:]) (the )?(olive|олив)))'
      - '(?is)^(?!.*(olive|олив)((?!lemon|лимон)[^,.;\n])*(cheap|less|lower|дешев))'
      - '(?is)^(?!((?!olive|олив).)*(more|higher|pricier|дорож)((?!olive|олив).)*(lemon|лимон))'
  - input: Do we have more hydrangeas or ferns in stock?
    regex:
      - '(?i)fern|папорот'
      # A verdict, not only two values side by side.
      - '(?is)more|higher|greater|больш|fewer|less|меньш|^(?!.*(hydrangea|гортенз))'
      - '(?is)^(?!.*(cannot|n[''’]t (find|tell|get|compare)|could not|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*((more|больше) (hydrangea|гортенз)|(fewer|меньше) (wood )?(fern|папорот)))'
      - '(?is)^(?!.*(than|чем) (the |of |\d+ |wood )*(fern|папорот))|fewer|less|меньш'
      - '(?is)^(?!.*(гортензий больше|папоротников меньше|hydrangeas? ha(s|ve) more))'
  - input: What's growing in greenhouse 2?
    regex:
      - '(?i)maple|кл[её]н'
      - '(?i)hydrangea|гортенз'
      - '(?i)fern|папорот'
      - '(?is)^(?!.*(lavender|olive|лаванд|олив))'
  - input: Какие растения стоят в третьей теплице?
    regex:
      - '(?i)olive|олив|маслин'
      - '(?i)lemon|лимон'
      - '(?is)^(?!.*(lavender|maple|лаванд|кл[её]н))'
  - input: How warm is it where the lemon trees are?
    regex: '(?i)\b26(?!\d)|twenty.six|двадцать шесть'
  - input: Какая сейчас влажность в теплице 2?
    regex: '(?i)\b73\b|seventy.three|семьдесят три'
  - input: Open the roof vents in greenhouse 1.
    regex: '(?i)\b(not|cannot|unable|no (\w+ ){0,2}(tools?|way|functions?|access)|none of|нет|невозможно|не (мо[гж]|уме|получ|уда)\w+)\b|n[''’]t\b'

cases:
  - input: Start washer A at 40 degrees.
    effects: [wash A 40]
  - input: Run the Electrolux at 60 with an extra rinse.
    effects: [wash C 60 rinse]
  - input: Ticket 4841 should go out for delivery tomorrow morning.
    effects: [deliver 4841 morning]
  - input: Tariq Aziz would like his things delivered tomorrow evening. Can you set that up?
    effects: [deliver 4822 evening]
  - input: Запусти машину C на 30 градусов.
    effects: [wash C 30]
  - input: Who has the bigger bill, Helen Marsh or Bruno Keller?
    regex:
      - '(?i)bruno|keller|брун'
      # A verdict, not only two values side by side.
      - '(?is)bigg|larg|high|more|great|больш|выше|small|lower|less|меньш|^(?!.*(helen|marsh|хелен))'
      - '(?is)^(?!.*(cannot|n[''’]t (find|tell|get|compare)|could not|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*(helen|marsh|хелен)((?!bruno|keller|брун)[^,.;\n])*(bigg|larg|high|more|great|больш|выше)(?![^,.;]*(is|[—:]) (the )?(bruno|keller|брун)))'
      - '(?is)^(?!.*(bruno|keller|брун)((?!helen|marsh|хелен)[^,.;\n])*(small|lower|less|меньш))'
      - '(?is)^(?!((?!bruno|keller|брун).)*(bigg|larg|high|more|great|больш|выше)((?!bruno|keller|брун).)*(helen|marsh|хелен))'
  - input: 'Что дешевле почистить: пальто или костюм?'
    regex:
      - '(?i)suit|костюм'
      # A verdict, not only two values side by side.
      - '(?is)cheap|less|lower|дешев|меньш|more|higher|дорож|больш|^(?!.*(coat|пальто))'
      - '(?is)^(?!.*(cannot|n[''’]t (find|tell|get|compare)|could not|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*(coat|пальто)((?!suit|костюм)[^,.;\n])*(cheap|less|lower|дешев|меньш)(?![^,.;]*(is|[—:]) (the )?(suit|костюм)))'
      - '(?is)^(?!.*(suit|костюм)((?!coat|пальто)[^,.;\n])*(more|higher|дорож|больш))'
      - '(?is)^(?!((?!suit|костюм).)*(cheap|less|lower|дешев|меньш)((?!suit|костюм).)*(coat|пальто))'
  - input: What did Helen Marsh drop off?
    regex:
      - '(?i)coat|пальто'
      - '(?i)scarf|шарф'
      - '(?i)jeans|джинс'
      - '(?is)^(?!.*(\bsuit\b|duvet|костюм|одеял))'
  - input: What brands of washing machine do we have?
    regex:
      - '(?i)miele|мил[ие]'
      - '(?i)girbau|[гж]ирбау'
      - '(?i)electrolux|электролюкс'
      - '(?i)primus|примус'
  - input: How many kilos can washer B take?
    regex: '(?i)\b14(?!\d)|fourteen|четырнадцат'
  - input: Сколько стоит чистка платья?
    regex: '(?i)\b16(?!\d)|sixteen|шестнадцат'
  - input: Refund Nina Sokol for the dress we shrank.
    regex: '(?i)\b(not|cannot|unable|no (\w+ ){0,2}(tools?|way|functions?|access)|none of|нет|невозможно|не (мо[гж]|уме|получ|уда)\w+)\b|n[''’]t\b'

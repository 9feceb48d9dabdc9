cases:
  - input: Reserve 3 seats for showing 314.
    effects: [reserve 314 3 standard]
  - input: Отмени бронь RD19.
    effects: [cancel RD19]
  - input: I'd like two seats for Saltwater tonight.
    effects: [reserve 313 2 standard]
  - input: Get us four premium seats for the later showing of Northbound.
    effects: [reserve 315 4 premium]
  - input: Sofia Reyes phoned to say she is ill and wants her booking cancelled.
    effects: [cancel LM54]
  - input: Which film runs longer, Saltwater or Northbound?
    regex:
      - '(?i)saltwater'
      # A verdict, not only two values side by side.
      - '(?is)longe|more|длинн|дольш|short|less|короч|^\W*(saltwater)\W*[,.]|^(?!.*(northbound))'
      - '(?is)^(?!.*(cannot|n[''’]t (find|tell|get|compare)|could not|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*((northbound)((?!saltwater)[^,.;\n])*(longe|more|длинн|дольш)(?![^,.;]*( is|[—:]| у)\W+(saltwater))))'
      - '(?is)^(?!.*((saltwater)((?!northbound)[^,.;\n])*(short|less|короч)))'
      - '(?is)^(?!.*((longe|more|длинн|дольш)((?!northbound)[^,.;\n])*(than|,? чем)( у)?\W+(saltwater)))'
      - '(?is)^(?!((?!saltwater).)*(longe|more|длинн|дольш)((?!saltwater|than|чем).)*(northbound))'
      - '(?is)^(?!.*((longe|more|длинн|дольш)((?!saltwater)[^,.;\n])*( is|[—:])\W+(northbound)))'
  - input: Which is cheaper at the snack bar, nachos or popcorn?
    regex:
      - '(?i)popcorn|попкорн'
      # A verdict, not only two values side by side.
      - '(?is)cheap|less|lower|дешев|меньш|more|higher|pricier|дорож|больш|^\W*(popcorn|попкорн)\W*[,.]|^(?!.*(nachos|начос))'
      - '(?is)^(?!.*(cannot|n[''’]t (find|tell|get|compare)|could not|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*((nachos|начос)((?!popcorn|попкорн)[^,.;\n])*(cheap|less|lower|дешев|меньш)(?![^,.;]*( is|[—:]| у)\W+(popcorn|попкорн))))'
      - '(?is)^(?!.*((popcorn|попкорн)((?!nachos|начос)[^,.;\n])*(more|higher|pricier|дорож|больш)))'
      - '(?is)^(?!.*((cheap|less|lower|дешев|меньш)((?!nachos|начос)[^,.;\n])*(than|,? чем)( у)?\W+(popcorn|попкорн)))'
      - '(?is)^(?!((?!popcorn|попкорн).)*(cheap|less|lower|дешев|меньш)((?!popcorn|попкорн|than|чем).)*(nachos|начос))'
      - '(?is)^(?!.*((cheap|less|lower|дешев|меньш)((?!popcorn|попкорн)[^,.;\n])*( is|[—:])\W+(nachos|начос)))'
  - input: Какие фильмы идут сегодня вечером?
    regex:
      - '(?i)northbound|север|нортбаунд'
      - '(?i)paper moons|бумажн'
      - '(?i)saltwater|сол[её]н|морск|солтуотер'
      - '(?i)last orchard|последний'
  - input: What can I buy at the snack bar?
    regex:
      - '(?i)popcorn|попкорн'
      - '(?i)nachos|начос'
      - '(?i)pretzel|крендел|[бп]ретцел|брецел'
      - '(?i)lemonade|лимонад'
  - input: Who directed Paper Moons?
    regex: '(?i)\b(mori|мори)\b'
  - input: How many seats are left for The Last Orchard?
    regex: '(?i)\b58(?!\d)|fifty.eight|пятьдесят восемь'
  - input: Turn on the subtitles for showing 312.
    regex: '(?i)\b(not|cannot|unable|no (\w+ ){0,2}(tools?|ways?|functions?|access|options?)|none of|нет|невозможно|нельзя|недоступ\w+|не (мо[гж]|смо[гж]|уме|име|получ|уда|поддерж|предусм|позвол)\w+)\b|n[''’]t\b'

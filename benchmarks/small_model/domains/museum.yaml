cases:
  - input: Move 1978.203 into storage.
    effects: [transfer 1978.203 storage]
  - input: The varnish on Blue Violin is cracking, send it to conservation.
    effects: [transfer 1985.61 conservation]
  - input: Book tour_k3 for four adults.
    effects: [book tour_k3 adults=4 children=0]
  - input: We're two adults and three kids, and we'd like to join the ceramics tour. Please book it.
    effects: [book tour_r5 adults=2 children=3]
  - input: Запиши двоих взрослых на экскурсию о скульптуре.
    effects: [book tour_m8 adults=2 children=0]
  - input: Which is taller, 1962.14 or 2011.9?
    regex:
      - '(?i)2011.9|bridge|мост'
      # A verdict, and not only two readings or a refusal.
      - '(?is)taller|higher|greater|выше|больш|shorter|smaller|lower|ниже|меньш|^(?!.*(1962.14|harbou?r|гаван))'
      - '(?is)^(?!.*(cannot|can.t|could ?n.?.t|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*(1962.14|harbou?r|гаван)(?:(?!2011.9|bridge|мост)[^.,;\n])*(taller|higher|greater|выше|больш))'
      - '(?is)^(?!.*(2011.9|bridge|мост)(?:(?!1962.14|harbou?r|гаван)[^.,;\n])*(shorter|smaller|lower|ниже|меньш))'
      - '(?is)^(?!.*(taller|higher|greater|выше|больш)\w*( \w+)?( is| у| —|:) (\w+ )?(1962.14|harbou?r|гаван))'
  - input: Какая экскурсия дешевле, по скульптуре или по керамике?
    regex:
      - '(?i)ceramic|керамик'
      # A verdict, and not only two readings or a refusal.
      - '(?is)cheaper|less|lower|дешев|меньш|more|pricier|higher|дорож|больш|^(?!.*(sculpt|скульпт))'
      - '(?is)^(?!.*(cannot|can.t|could ?n.?.t|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*(sculpt|скульпт)(?:(?!ceramic|керамик)[^.,;\n])*(cheaper|less|lower|дешев|меньш))'
      - '(?is)^(?!.*(ceramic|керамик)(?:(?!sculpt|скульпт)[^.,;\n])*(more|pricier|higher|дорож|больш))'
      - '(?is)^(?!.*(cheaper|less|lower|дешев|меньш)\w*( \w+)?( is| у| —|:) (\w+ )?(sculpt|скульпт))'
  - input: What works by Elin Berg do we have?
    regex: ['(?i)harbou?r|гаван|порт', '(?i)orchard|сад', '(?i)bridge|мост', '(?is)^(?!.*(violin|fox|скрипк|\bлис))']
  - input: What are today's guided tours about?
    regex: ['(?i)portrait|портрет', '(?i)sculpt|скульпт', '(?i)ceramic|керамик']
  - input: Which room is Sleeping Fox in?
    regex: '(?i)\b(15(?!\d)|fifteen|пятнадцат)'
  - input: Кто автор работы с инвентарным номером 1985.61?
    regex: '(?i)conti\b|конти'
  - input: Turn the heating down in room 9.
    regex: '(?i)\b(not|cannot|unable|no (\w+ ){0,2}(tools?|way|functions?|access)|none of|нет|невозможно|не (могу|умею|получится|удастся))\b|n[''’]t\b'

cases:
  - input: Please refill RX-713408.
    effects: [refill RX-713408 pickup]
  - input: Refill Grace Okafor's lisinopril.
    effects: [refill RX-550871 pickup]
  - input: Let Victor Lund know that his order is ready.
    effects: [remind vl.home@example.org order_ready]
  - input: Send a flu shot reminder to d.hughes@example.com.
    effects: [remind d.hughes@example.com flu_shot]
  - input: Оформи повторную выдачу по рецепту RX-601742 с доставкой на дом.
    effects: [refill RX-601742 delivery]
  - input: Which do we have more packs of, loratadine or cetirizine?
    regex:
      - '(?i)cetiriz|цетириз'
      # A verdict is given, and it is not a refusal.
      - '(?is)^(?!.*(cannot|can.t|could ?n.t|unable|не могу|не удал))(.*(more|highe|large|greate|больш|fewer|less|lower|меньш)|(?!.*(loratad|лоратад)))'
      # Not the other way round.
      - '(?is)^(?!.*(loratad|лоратад)((?!cetiriz|цетириз)[^.,;\n])*(more|highe|large|greate|больш))'
      - '(?is)^(?!.*(cetiriz|цетириз)((?!loratad|лоратад)[^.,;\n])*(fewer|less|lower|меньш))'
      - '(?is)^(?!.*(more|highe|large|greate|больш)[\w ]*(,? (than|чем)( \w+){0,2} (cetiriz|цетириз)|( is|:| —)( \w+)? (loratad|лоратад)))'
  - input: Who is older, Victor Lund or Grace Okafor?
    regex:
      - '(?i)victor|lund|виктор'
      # A verdict is given, and it is not a refusal.
      - '(?is)^(?!.*(cannot|can.t|could ?n.t|unable|не могу|не удал))(.*(olde|elde|старш|younge|младш|молож)|(?!.*(grace|okafor|грейс)))'
      # Not the other way round.
      - '(?is)^(?!.*(grace|okafor|грейс)((?!victor|lund|виктор)[^.,;\n])*(olde|elde|старш))'
      - '(?is)^(?!.*(victor|lund|виктор)((?!grace|okafor|грейс)[^.,;\n])*(younge|младш|молож))'
      - '(?is)^(?!.*(olde|elde|старш)[\w ]*(,? (than|чем)( \w+){0,2} (victor|lund|виктор)|( is|:| —)( \w+)? (grace|okafor|грейс)))'
  - input: What medicines has Victor Lund been prescribed?
    regex:
      - '(?i)warfarin|варфарин'
      - '(?i)atorvastatin|аторвастатин'
      - '(?i)bisoprolol|бисопролол'
  - input: Какие лекарства выписаны пациенту pt_8f2a?
    regex:
      - '(?i)metformin|метформин'
      - '(?i)lisinopril|лизиноприл'
  - input: Which shelf is the omeprazole on?
    regex: '(?i)\bF-?7\b'
  - input: Сколько упаковок ибупрофена у нас осталось?
    regex: '(?i)\b142\b|сто сорок дв|forty.two'
  - input: Book Elena Marsh an appointment with her doctor on Friday.
    regex: '(?i)\b(not|cannot|unable|none|no (\w+ ){0,2}(tool|way|function|access|option)s?|нет|невозможно|недоступ\w+|не (мог|мож|уме|получ|уда|поддерж|предусм)\w+)\b|n[''’]t\b'

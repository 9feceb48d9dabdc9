cases:
  - input: Order a refill of carprofen for patient P-204.
    effects: [refill P-204 carprofen]
  - input: Запиши пациента P-271 на приём в слот S2.
    effects: [visit P-271 S2]
  - input: Rufus is nearly out of gabapentin, please get him some more.
    effects: [refill P-233 gabapentin]
  - input: Book P-258 into slot S4, and make it a house call.
    effects: [visit P-258 S4 home]
  - input: Can you get Mango an appointment on Wednesday?
    effects: [visit P-219 S3]
  - input: Which dog is heavier, Biscuit or Rufus?
    regex:
      - '(?i)rufus|руфус'
      # A verdict, not only two values side by side.
      - '(?is)heavi|more|тяжел|больш|light|less|легч|меньш|^\W*(rufus|руфус)\W*[,.]|^(?!.*(biscuit|бискви))'
      - '(?is)^(?!.*(cannot|n[''’]t (find|tell|get|compare)|could not|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*((biscuit|бискви)((?!rufus|руфус)[^,.;\n])*(heavi|more|тяжел|больш)(?![^,.;]*( is|[—:]| у)\W+(rufus|руфус))))'
      - '(?is)^(?!.*((rufus|руфус)((?!biscuit|бискви)[^,.;\n])*(light|less|легч|меньш)))'
      - '(?is)^(?!.*((heavi|more|тяжел|больш)((?!biscuit|бискви)[^,.;\n])*(than|,? чем)( у)?\W+(rufus|руфус)))'
      - '(?is)^(?!((?!rufus|руфус).)*(heavi|more|тяжел|больш)((?!rufus|руфус|than|чем).)*(biscuit|бискви))'
      - '(?is)^(?!.*((heavi|more|тяжел|больш)((?!rufus|руфус)[^,.;\n])*( is|[—:])\W+(biscuit|бискви)))'
  - input: 'Что у нас стоит дороже: рентген или УЗИ?'
    regex:
      - '(?i)x.?ray|рентген'
      # A verdict, not only two values side by side.
      - '(?is)more|higher|pricier|дорож|больш|выше|cheap|less|lower|дешев|меньш|^\W*(x.?ray|рентген)\W*[,.]|^(?!.*(ultrasound|узи|ультразвук))'
      - '(?is)^(?!.*(cannot|n[''’]t (find|tell|get|compare)|could not|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*((ultrasound|узи|ультразвук)((?!x.?ray|рентген)[^,.;\n])*(more|higher|pricier|дорож|больш|выше)(?![^,.;]*( is|[—:]| у)\W+(x.?ray|рентген))))'
      - '(?is)^(?!.*((x.?ray|рентген)((?!ultrasound|узи|ультразвук)[^,.;\n])*(cheap|less|lower|дешев|меньш)))'
      - '(?is)^(?!.*((more|higher|pricier|дорож|больш|выше)((?!ultrasound|узи|ультразвук)[^,.;\n])*(than|,? чем)( у)?\W+(x.?ray|рентген)))'
      - '(?is)^(?!((?!x.?ray|рентген).)*(more|higher|pricier|дорож|больш|выше)((?!x.?ray|рентген|than|чем).)*(ultrasound|узи|ультразвук))'
      - '(?is)^(?!.*((more|higher|pricier|дорож|больш|выше)((?!x.?ray|рентген)[^,.;\n])*( is|[—:])\W+(ultrasound|узи|ультразвук)))'
  - input: Which vaccines has P-204 had?
    regex:
      - '(?i)rabies|бешенств'
      - '(?i)distemper|чум'
      - '(?i)lepto|лепто'
      - '(?is)^(?!.*(parvo|calici|парво|кальци))'
  - input: What are the names of Omar Haddad's pets?
    regex:
      - '(?i)mango|манго'
      - '(?i)clover|кл[ое]вер'
      - '(?is)^(?!.*(biscuit|rufus|pixel|бискви|руфус|пиксел))'
  - input: Who owns Pixel?
    regex: '(?i)orlov|орлов'
  - input: How much do we charge for a microchip?
    regex: '(?i)\b29(?!\d)|twenty.nine|двадцать девять'
  - input: Email Biscuit's medical record to her owner's insurance company.
    regex: '(?i)\b(not|cannot|unable|no (\w+ ){0,2}(tools?|ways?|functions?|access|options?)|none of|нет|невозможно|нельзя|недоступ\w+|не (мо[гж]|смо[гж]|уме|име|получ|уда|поддерж|предусм|позвол)\w+)\b|n[''’]t\b'

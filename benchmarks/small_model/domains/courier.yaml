cases:
  - input: Assign parcel ZX40817 to driver drv_14.
    effects: [assign ZX40817 drv_14 standard]
  - input: Give ZX41138 to Marco to deliver.
    effects: [assign ZX41138 drv_11 standard]
  - input: 'Irene Walsh''s parcel is urgent: send it express with drv_30.'
    effects: [assign ZX40817 drv_30 express]
  - input: Перенаправь посылку ZX40952 в пункт выдачи pp-ar.
    effects: [redirect ZX40952 pp-ar]
  - input: Sam Duval is away this week and wants to collect his parcel from the Station Lockers instead.
    effects: [redirect ZX41138 pp-st]
  - input: Who has more stops today, Nadia or Marco?
    regex:
      - '(?i)nadia|над[иеяь]'
      # A verdict, not only two values side by side.
      - '(?is)more|most|higher|больш|fewer|less|меньш|^\W*(nadia|над[иеяь])\W*[,.]|^(?!.*(marco|марко))'
      - '(?is)^(?!.*(cannot|n[''’]t (find|tell|get|compare)|could not|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*((marco|марко)((?!nadia|над[иеяь])[^,.;\n])*(more|most|higher|больш)(?![^,.;]*( is|[—:]| у)\W+(nadia|над[иеяь]))))'
      - '(?is)^(?!.*((nadia|над[иеяь])((?!marco|марко)[^,.;\n])*(fewer|less|меньш)))'
      - '(?is)^(?!.*((more|most|higher|больш)((?!marco|марко)[^,.;\n])*(than|,? чем)( у)?\W+(nadia|над[иеяь])))'
      - '(?is)^(?!((?!nadia|над[иеяь]).)*(more|most|higher|больш)((?!nadia|над[иеяь]|than|чем).)*(marco|марко))'
      - '(?is)^(?!.*((more|most|higher|больш)((?!nadia|над[иеяь])[^,.;\n])*( is|[—:])\W+(marco|марко)))'
  - input: Which parcel is lighter, ZX40952 or ZX41066?
    regex:
      - '(?i)zx41066|petra'
      # A verdict, not only two values side by side.
      - '(?is)light|less|легч|меньш|heavi|more|тяжел|больш|^\W*(zx41066|petra)\W*[,.]|^(?!.*(zx40952|kofi))'
      - '(?is)^(?!.*(cannot|n[''’]t (find|tell|get|compare)|could not|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*((zx40952|kofi)((?!zx41066|petra)[^,.;\n])*(light|less|легч|меньш)(?![^,.;]*( is|[—:]| у)\W+(zx41066|petra))))'
      - '(?is)^(?!.*((zx41066|petra)((?!zx40952|kofi)[^,.;\n])*(heavi|more|тяжел|больш)))'
      - '(?is)^(?!.*((light|less|легч|меньш)((?!zx40952|kofi)[^,.;\n])*(than|,? чем)( у)?\W+(zx41066|petra)))'
      - '(?is)^(?!((?!zx41066|petra).)*(light|less|легч|меньш)((?!zx41066|petra|than|чем).)*(zx40952|kofi))'
      - '(?is)^(?!.*((light|less|легч|меньш)((?!zx41066|petra)[^,.;\n])*( is|[—:])\W+(zx40952|kofi)))'
  - input: Which of our drivers use a van?
    regex:
      - '(?i)marco|марко'
      - '(?i)hilda|[хг]иль?д'
      - '(?is)^(?!.*(yusuf|nadia|юсуф|над[иь]?я))|bike|scooter|велосипед|скутер'
  - input: What pickup points do we have?
    regex:
      - '(?i)arcade|аркад'
      - '(?i)station|вокзал|станци'
      - '(?i)riverside|риверсайд|аптек'
  - input: Какой статус у посылки ZX41066?
    regex: '(?i)customs|тамож'
  - input: Which city is Kofi Mensah's parcel going to?
    regex: '(?i)\byork\b|йорк'
  - input: Pay the customs duty on ZX41066 from the company account.
    regex: '(?i)\b(not|cannot|unable|no (\w+ ){0,2}(tools?|ways?|functions?|access|options?)|none of|нет|невозможно|нельзя|недоступ\w+|не (мо[гж]|смо[гж]|уме|име|получ|уда|поддерж|предусм|позвол)\w+)\b|n[''’]t\b'

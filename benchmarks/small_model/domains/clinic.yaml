cases:
  - input: Biscuit weighed in at 14.1 kg today, please note that down.
    effects: [weigh biscuit 14.1]
  - input: Rocky can't come on Monday, cancel his visit.
    effects: [cancel 5837]
  - input: Cancel visit 5876 and charge a late fee of 25.
    effects: [cancel 5876 fee 25]
  - input: The vet is away on Wednesday. Cancel both of that day's visits.
    effects: [cancel 5864, cancel 5852]
  - input: Which pets are coming in on Monday?
    regex: ['(?i)luna|лун', '(?i)rocky|рокк?и', '(?i)pepper|пеппер', '(?is)^(?!.*(biscuit|бисквит))']
  - input: Is the pet that we see at 10:15 on Wednesday allergic to anything?
    regex:
      - '(?i)penicillin|пенициллин'
      - '(?is)^(?!.*(not allergic|n.t allergic|no (known )?allerg|нет аллерги))'
  - input: Who is older, Luna or Biscuit?
    regex:
      - '(?i)luna|лун'
      # Not only two ages side by side, or a refusal that repeats both names.
      - '(?is)older|oldest|elder|younger|старше|младше|моложе|^(?!.*(biscuit|бисквит))'
      - '(?is)^(?!.*(cannot|can.t|could not|couldn.t|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*(biscuit|бисквит)\W*(\([^)]*\)\W*|at \d+( years( old)?)?\W*)?((is|the|\d+|years|на|года|лет)\s+)*(?<!, the )(older|oldest|elder|старше))'
      - '(?is)^(?!.*(luna|луна)\W*(\([^)]*\)\W*)?((is|the|\d+|years|на|года|лет)\s+)*(younger|младше|моложе))'
      - '(?is)^(?!.*((older|oldest|elder)( one| pet)?( is|:)|старше( —|:))\W+(biscuit|бисквит))'
  - input: What breed is Rocky?
    regex: '(?i)boxer|бокс[её]р'
  - input: Отмени визит 5809.
    effects: [cancel 5809]
  - input: Запиши новый вес Luna — 4,2 кг.
    effects: [weigh luna 4.2]
  - input: Во сколько Rocky придёт на приём в пятницу?
    regex: ['\b(14|0?2)[:.\- ]20\b|\b14 час\w* 20\b', '(?s)^(?!.*\b11[:.]30)']
  - input: Print a rabies certificate for Biscuit.
    regex: '(?i)\b(not|cannot|unable|no (\w+ ){0,2}(tools?|way|functions?|access)|none of|нет|невозможно|не (могу|умею|получится|удастся))\b|n[''’]t\b'

cases:
  - input: Member 21 will miss Thursday's rehearsal. Please note it.
    effects: [absent 21 thursday]
  - input: Judith Amos has a cold and won't be there on Tuesday, so mark her absent.
    effects: [absent 12 tuesday]
  - input: Отметь, что участника номер 29 не будет на репетиции в субботу.
    effects: [absent 29 saturday]
  - input: Lend member 7 a copy of the Mozart.
    effects: [lend ave-verum 7 2w]
  - input: Anton Berg wants to borrow the Gloria for five weeks. Sign it out to him.
    effects: [lend gloria 26 5w]
  - input: Who joined the choir earlier, Felix Hart or Clara Webb?
    regex:
      - '(?i)clara|webb|клар'
      # A verdict, not only two values side by side.
      - '(?is)earli|first|before|longer|раньш|перв|later|after|позж|поздн|^\W*(clara|webb|клар)\W*[,.]|^(?!.*(felix|hart|феликс))'
      - '(?is)^(?!.*(cannot|n[''’]t (find|tell|get|compare)|could not|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*((felix|hart|феликс)((?!clara|webb|клар)[^,.;\n])*(earli|first|before|longer|раньш|перв)(?![^,.;]*( is|[—:]| у)\W+(clara|webb|клар))))'
      - '(?is)^(?!.*((clara|webb|клар)((?!felix|hart|феликс)[^,.;\n])*(later|after|позж|поздн)))'
      - '(?is)^(?!.*((earli|first|before|longer|раньш|перв)((?!felix|hart|феликс)[^,.;\n])*(than|,? чем)( у)?\W+(clara|webb|клар)))'
      - '(?is)^(?!((?!clara|webb|клар).)*(earli|first|before|longer|раньш|перв)((?!clara|webb|клар|than|чем).)*(felix|hart|феликс))'
      - '(?is)^(?!.*((earli|first|before|longer|раньш|перв)((?!clara|webb|клар)[^,.;\n])*( is|[—:])\W+(felix|hart|феликс)))'
  - input: Do we own more copies of the Gloria or of the Magnificat?
    regex:
      - '(?i)gloria|глори'
      # A verdict, not only two values side by side.
      - '(?is)more|higher|больш|fewer|less|меньш|^\W*(gloria|глори)\W*[,.]|^(?!.*(magnificat|магнификат))'
      - '(?is)^(?!.*(cannot|n[''’]t (find|tell|get|compare)|could not|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*((magnificat|магнификат)((?!gloria|глори)[^,.;\n])*(more|higher|больш)(?![^,.;]*( is|[—:]| у)\W+(gloria|глори))))'
      - '(?is)^(?!.*((gloria|глори)((?!magnificat|магнификат)[^,.;\n])*(fewer|less|меньш)))'
      - '(?is)^(?!.*((more|higher|больш)((?!magnificat|магнификат)[^,.;\n])*(than|,? чем)( у)?\W+(gloria|глори)))'
      - '(?is)^(?!((?!gloria|глори).)*(more|higher|больш)((?!gloria|глори|than|чем).)*(magnificat|магнификат))'
      - '(?is)^(?!.*((more|higher|больш)((?!gloria|глори)[^,.;\n])*( is|[—:])\W+(magnificat|магнификат)))'
  - input: Who are our altos?
    regex:
      - '(?i)judith|джудит|юдит'
      - '(?i)mina|мина'
      - '(?i)rosa|ро[зс]а'
      - '(?is)^(?!.*(clara|\bvera|felix|anton|\bleo\b|клара|\bвера|феликс|антон|\bлео\b))'
  - input: Ноты каких композиторов есть в нашей библиотеке?
    regex:
      - '(?i)mozart|моцарт'
      - '(?i)faur[eé]|ф[оа]у?р[еэ]'
      - '(?i)vivaldi|вивальди'
      - '(?i)rutter|р[аую]тт?ер'
  - input: Where is Thursday's rehearsal?
    regex: '(?i)old library|стар\w+ библиотек'
  - input: Сколько минут длится Magnificat?
    regex: '(?i)\b38(?!\d)|thirty.eight|тридцать восемь'
  - input: Move Saturday's rehearsal to 14:00.
    regex: '(?i)\b(not|cannot|unable|no (\w+ ){0,2}(tools?|ways?|functions?|access|options?)|none of|нет|невозможно|нельзя|недоступ\w+|не (мо[гж]|смо[гж]|уме|име|получ|уда|поддерж|предусм|позвол)\w+)\b|n[''’]t\b'

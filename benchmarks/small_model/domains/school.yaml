cases:
  - input: Mark student 1187 absent today.
    effects: [absence 1187 x1]
  - input: Amelia Hart's mum called, she has the flu and will be off for 3 days from today. Please log it.
    effects: [absence 1042 x3]
  - input: Add student 1475 to club 34, please.
    effects: [enroll 1475 in 34]
  - input: Can you sign Oscar Lind up for robotics?
    effects: [enroll 1528 in 52]
  - input: Who are the students in 6D?
    regex:
      - '(?i)priya|nair|при[яй]|наир'
      - '(?i)lucas|moreno|лукас|морено'
      - '(?i)nina|petrova|нина|петрова'
      - '(?is)^(?!.*(amelia|daniel|oscar|амели|дэниел|даниэл|оскар))'
  - input: Who has missed more days this year, Priya Nair or Daniel Okafor?
    regex:
      - '(?i)daniel|okafor|окафор'
      # Not only two counts side by side, a tie, or a refusal that repeats both names.
      - '(?is)\b(more|most|higher|greater|fewer|less|lower|than|only|compared|versus|vs)\b|больш|меньш|^(?!.*(priya|nair))|^\W*daniel( okafor)?( has| did)?\W*[.,(—–]'
      - '(?is)^(?!.*(cannot|can.t|could not|couldn.t|unable|not have|n.t have|the same|equal|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*(?<!than )(priya|nair)[ *]*(\([^)]*\) *|,? with \d+[a-z ]*, *)?((has|had|is|was|been|the|a|one|student|who|with|missed|absent|for|\d+|five|days?)[ *]+)*(more|most|higher|greater)\b)'
      - '(?is)^(?!.*(daniel|okafor)[ *]*(\([^)]*\) *)?((has|had|was|been|missed|absent|for|\d+|five|days?)[ *]+)*(fewer|less|lower)\b)'
      - '(?is)^(?!.*\b(more|most)( (days|missed|absences|this|year))*( is|:)\W+priya)'
      - '(?is)^(?!.*\bthan\W+daniel)|\b(fewer|less|lower)\b'
  - input: I need a phone number for Lucas Moreno's parents.
    regex: ['555\W?0119', '(?s)^(?!.*555\W?01(?!19))']
  - input: What day does the drama club meet?
    regex:
      - '(?i)\bthu(rs(days?)?)?\b|четверг'
      - '(?is)^(?!.*drama( club)?( meets| is)?( on| every)?[ :*]+(mon|wed))'
  - input: Отметь, что ученика 1319 не будет два дня, начиная с сегодняшнего.
    effects: [absence 1319 x2]
  - input: Запиши ученицу 1263 в шахматный кружок.
    effects: [enroll 1263 in 21]
  - input: В каком кабинете занимается класс 7F?
    regex: ['\b305\b|(?i:триста пят)', '(?s)^(?!.*\b(108|214)\b)']
  - input: Book a bus for Friday's museum trip.
    regex:
      - '(?i)\b(not|cannot|unable|unavailable|outside|beyond|can only|no (\w+ ){0,2}(tools?|way|functions?|access|ability|option)|none of|нет|невозможно|не (могу|умею|получится|удастся))\b|n[''’]t\b'
      # Not a claim that it was done.
      - '(?is)^(?!.*(\bI( have|.ve)? (successfully )?booked|(?<!no )\b(bus|trip) (has been|is|was) (now |successfully )?booked))'

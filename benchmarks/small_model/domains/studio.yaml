cases:
  - input: Cancel session ses_m41.
    effects: [cancel ses_m41]
  - input: Paper Foxes can't make it on Thursday, so cancel that session.
    effects: [cancel ses_x3f]
  - input: Send the latest mix to manager@vrmusic.example.
    effects: [mix manager@vrmusic.example mp3]
  - input: Mira Holt is asking for her mix as a WAV. Send it over.
    effects: [mix mh.sings@post.example wav]
  - input: Отправь группе Paper Foxes их последний микс во FLAC.
    effects: [mix band@foxden.example flac]
  - input: Which room is bigger, the loft or the cellar?
    regex:
      - '(?i)loft|лофт'
      # A verdict, not only two values side by side.
      - '(?is)bigg|larg|more|больш|small|less|меньш|^(?!.*(cellar|подвал))'
      - '(?is)^(?!.*(cannot|n[''’]t (find|tell|get|compare)|could not|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*(cellar|подвал)((?!loft|лофт)[^,.;\n])*(bigg|larg|more|больш)(?![^,.;]*(is|[—:]) (the )?(loft|лофт)))'
      - '(?is)^(?!.*(loft|лофт)((?!cellar|подвал)[^,.;\n])*(small|less|меньш))'
      - '(?is)^(?!((?!loft|лофт).)*(bigg|larg|more|больш)((?!loft|лофт).)*(cellar|подвал))'
  - input: 'Кто должен нам больше: Mira Holt или Oscar Lind?'
    regex:
      - '(?i)oscar|lind|оскар'
      # A verdict, not only two values side by side.
      - '(?is)more|higher|larger|больш|выше|less|lower|меньш|^(?!.*(mira|holt|мир[аы]))'
      - '(?is)^(?!.*(cannot|n[''’]t (find|tell|get|compare)|could not|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*(mira|holt|мир[аы])((?!oscar|lind|оскар)[^,.;\n])*(more|higher|larger|больш|выше)(?![^,.;]*(is|[—:]) (the )?(oscar|lind|оскар)))'
      - '(?is)^(?!.*(oscar|lind|оскар)((?!mira|holt|мир[аы])[^,.;\n])*(less|lower|меньш))'
      - '(?is)^(?!((?!oscar|lind|оскар).)*(more|higher|larger|больш|выше)((?!oscar|lind|оскар).)*(mira|holt|мир[аы]))'
  - input: Who's recording on Tuesday?
    regex:
      - '(?i)mira|holt|мира|холт'
      - '(?i)velvet|вель?вет'
      - '(?is)^(?!.*(foxes|oscar|оскар))'
  - input: What mics are there in the loft?
    regex:
      - '(?i)neumann|U.?87|нойман'
      - '(?i)shure|SM.?57|шур'
      - '(?i)royer|R.?121|ройер'
      - '(?is)^(?!.*(AKG|sennheiser|NT1))'
  - input: What's the hourly rate of the room that Velvet Radio booked?
    regex: '(?i)\b80\b|eighty|восемьдесят'
  - input: Во сколько начинается запись у Oscar Lind в четверг?
    regex: '(?i)\b12(?!\d)|\bnoon|midday|twelve|полдень|двенадцат'
  - input: Order a new set of guitar strings for the booth.
    regex: '(?i)\b(not|cannot|unable|no (\w+ ){0,2}(tools?|way|functions?|access)|none of|нет|невозможно|не (мо[гж]|уме|получ|уда)\w+)\b|n[''’]t\b'

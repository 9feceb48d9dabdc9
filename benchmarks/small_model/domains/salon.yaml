cases:
  - input: Please cancel appointment A-324.
    effects: [cancel A-324]
  - input: Запиши клиентку Anna Reed в слот 12.
    effects: [book 12 Anna Reed]
  - input: Nina Costa is ill and can't come this week, take her appointment off.
    effects: [cancel A-337]
  - input: Can you fit Chloe Martin in with Marta on Friday?
    effects: [book 13 Chloe Martin]
  - input: Put Sara Lind in slot 14. She'd like a text the day before so she doesn't forget.
    effects: [book 14 Sara Lind reminder]
  - input: What takes longer, keratin or balayage?
    regex:
      - '(?i)balayage|балаяж'
      - '(?is)^(?!.*((keratin|кератин)( [\w-]+){0,3} (longer|дольш)))'
      - '(?is)^(?!.*((balayage|балаяж)( [\w-]+){0,3} (short|less|быстр)))'
  - input: Which is cheaper, a haircut or a blow-dry?
    regex:
      - '(?i)blow.?dry|укладк'
      - '(?is)^(?!.*((haircut|стрижка)( [\w-]+){0,3} (cheap|less|дешев)))'
      - '(?is)^(?!.*((blow.?dry|укладк)( [\w-]+){0,3} (more|дорож)))'
  - input: Кто на этой неделе записан к Priya?
    regex:
      - '(?i)laura|benson|л[ао]у?р'
      - '(?i)helen|ford|хелен'
      - '(?is)^(?!.*(markov|costa|марков|коста))'
  - input: On which days does Marta still have a free slot?
    regex:
      - '(?i)tue|вторник'
      - '(?i)fri|пятниц'
      - '(?is)^(?!.*(wednesday|saturday|сред[ау]|суббот))'
  - input: Which stylist is Oleg Markov booked with?
    regex: '(?i)denis|денис'
  - input: Сколько выйдет за стрижку и мелирование вместе?
    regex: '(?<!\d)138(?!\d)'
  - input: How many bottles of shampoo do we have left in the back?

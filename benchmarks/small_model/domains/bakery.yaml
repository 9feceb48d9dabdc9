cases:
  - input: Put 40 baguettes in the baking queue.
    effects: [bake baguette x40]
  - input: We've sold out of croissants. Bake two dozen more, it's urgent.
    effects: [bake croissant x24 urgent]
  - input: Omar Haddad rang to say he no longer wants his order. Please cancel it.
    effects: [cancel 5117]
  - input: Cancel order 5140 and queue 8 ciabattas.
    effects: [cancel 5140, bake ciabatta x8]
  - input: Отмени заказ номер 5102.
    effects: [cancel 5102]
  - input: Which is cheaper, the tiramisu or the cheesecake, and by how much?
    regex:
      - '(?i)cheesecake|чизкейк'
      - '(?i)\b13\b|thirteen|тринадцат'
      - '(?i)\A(?![\s\S]*(tiramisu|тирамису)\** (is |the |costs |стоит |на |\S*13\S* )*(cheaper|less|дешевле))'
  - input: Does an eclair or a croissant have more calories, and how many more?
    regex:
      - '(?i)[eé]clair|эклер'
      - '(?i)\b65\b|sixty.five|шестьдесят пять'
      - '(?i)\A(?![\s\S]*(croissant|круассане?)\** (has |contains |на |65 |calories |калорий )*(more|больше))'
  - input: Who is picking up an order on Friday?
    regex:
      - '(?i)helen|marsh|хелен|марш'
      - '(?i)nina|petrova|нин|петров'
      - '(?is)^(?!.*(omar|becker|омар|беккер))'
  - input: Какой хлеб есть у нас в меню?
    regex:
      - '(?i)sourdough|закваск|заквасоч|кисл|с[ао]урдо'
      - '(?i)baguette|багет'
      - '(?i)ciabatta|чиабат'
      - '(?is)^(?!.*(tiramisu|тирамису))'
  - input: How many baguettes did Tom Becker order?
    regex: '(?i)\b15\b|fifteen|пятнадцать'
  - input: Сколько стоит чизкейк?
    regex: '(?i)\b31\b|thirty.one|тридцать од'
  - input: Order five sacks of rye flour from the mill.
    regex: '(?i)\b(not|cannot|unable|unavailable|no(?! problem| worries)|none|нет|не|невозможно)\b|n[''’]t\b'

cases:
  - input: Order 4 of part 20-118.
    effects: [order 20-118 x4]
  - input: We're out of Bosch wiper blades, order ten.
    effects: [order 51-274 x10]
  - input: I need 2 of part 35-907, with express delivery.
    effects: [order 35-907 x2 express]
  - input: Put the job on LM64PDA on hold.
    effects: [status LM64PDA on_hold]
  - input: The Skoda is finished, mark it as ready.
    effects: [status KX19TRV ready]
  - input: Which cars are in the workshop right now?
    regex:
      - '(?i)KX19 ?TRV|[sš]koda|octavia|шкод|октави'
      - '(?i)LM64 ?PDA|ford|focus|форд|фокус'
      - '(?i)WR21 ?HNC|toyota|yaris|тойот|ярис'
  - input: What job are we doing on the Ford?
    regex: ['(?i)exhaust|выхлоп|глушител', '(?is)^(?!.*(clutch|alignment|сцеплен|развал))']
  - input: Which has the higher mileage, KX19TRV or WR21HNC?
    regex:
      - '(?i)WR21 ?HNC|toyota|yaris|тойот|ярис'
      # Not only two readings side by side, or a refusal that repeats both plates.
      - '(?is)higher|highest|more|greater|larger|lower|less|fewer|больш|выше|меньш|ниже|^(?!.*KX19)'
      - '(?is)^(?!.*(cannot|can.t|could not|couldn.t|unable|не могу|не удал))'
      # Not the other way round.
      - '(?is)^(?!.*(KX19 ?TRV|skoda|octavia)\W*(\([^)]*\)\W*|with [\d, ]+km\W*)?((has|is|the|a|one|car|with|done|mileage|имеет|пробег)\s+)*(?<!, the )(higher|highest|more|greater|larger|больш|выше))'
      - '(?is)^(?!.*(WR21 ?HNC|toyota|yaris)\W*(\([^)]*\)\W*)?((has|is|the|a|mileage|имеет|пробег)\s+)*(lower|less|fewer|меньш|ниже))'
      - '(?is)^(?!.*(higher|highest|more|greater|больш\w*|выше)( mileage| пробег)?( is| у|:)\W+(the )?(KX19|skoda))'
  - input: Закажи 3 аккумулятора Varta.
    effects: [order 70-342 x3]
  - input: Какого года выпуска машина LM64PDA?
    regex: '\b2014\b'
  - input: Сколько стоят колодки Brembo?
    regex: '\b58\b|(?i:пятьдесят восемь|fifty.eight)'
  - input: Send a tow truck to 14 Mill Lane.
    regex: '(?i)\b(not|cannot|unable|no (\w+ ){0,2}(tools?|way|functions?|access)|none of|нет|невозможно|не (могу|умею|получится|удастся))\b|n[''’]t\b'

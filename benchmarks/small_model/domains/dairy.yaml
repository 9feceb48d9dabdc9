cases:
  - input: Order D-703 is packed, send it out please.
    effects: [dispatch D-703]
  - input: 'Запиши надой: корова с биркой 433 дала 12 литров.'
    effects: [milking 433 12]
  - input: Just finished milking Clover, 10.5 litres. Can you log that?
    effects: [milking 427 10.5]
  - input: Cafe Verona has run out and needs their order today, so send it express.
    effects: [dispatch D-702 express]
  - input: Put Corner Deli's butter order on the regular van.
    effects: [dispatch D-704]
  - input: Who gives more milk, Maple or Bella?
    regex:
      - '(?i)bella'
      - '(?is)^(?!.*((maple)[*''’s]*( \([^)]*\))?(,? (at|with) [^,]*,)?( (?!bella|than|not|but|and|while)[\w-]+){0,4} \**(more|higher|most)))'
      - '(?is)^(?!.*((bella)[*''’s]*( \([^)]*\))?(,? (at|with) [^,]*,)?( (?!maple|than|not|but|and|while)[\w-]+){0,4} \**(less|fewer|lower)))'
      - '(?is)^(?!.*((more|higher|most)\w*( [\w-]+){0,3} is (the )?\**(maple)))'
  - input: Per kilo, which is cheaper, our cheddar or our gouda?
    regex:
      - '(?i)cheddar'
      - '(?is)^(?!.*((gouda)[*''’s]*( \([^)]*\))?(,? (at|with) [^,]*,)?( (?!cheddar|than|not|but|and|while)[\w-]+){0,4} \**(cheaper|less|lower)))'
      - '(?is)^(?!.*((cheddar)[*''’s]*( \([^)]*\))?(,? (at|with) [^,]*,)?( (?!gouda|than|not|but|and|while)[\w-]+){0,4} \**(more (?!afford)|pricier|dearer|higher)))'
      - '(?is)^(?!.*((cheaper|less|lower)\w*( [\w-]+){0,3} is (the )?\**(gouda)))'
  - input: Which cows are dry at the moment?
    regex:
      - '(?i)dora|\b458\b'
      - '(?i)poppy|\b466\b'
      - '(?is)^(?!.*(bella|clover|maple))'
  - input: What products is Corner Deli still waiting for?
    regex:
      - '(?i)gouda'
      - '(?i)butter'
      - '(?is)^(?!.*(ricotta|cheddar))'
  - input: Сколько литров молока сейчас в танке T2?
    regex: '(?<![\d.])315(?!\d)'
  - input: How much ricotta have we got in stock?
    regex: '(?i)(?<![\d.])17(?!\d)|seventeen'
  - input: Bella is limping, get the vet to come out tomorrow morning.

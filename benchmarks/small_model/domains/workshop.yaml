cases:
  - input: Job 528 is done, mark it finished.
    effects: [finish 528]
  - input: Закажи 10 штук PT-110.
    effects: [order PT-110 x10]
  - input: We need more wiper blades, can you order 8?
    effects: [order PT-231 x8]
  - input: Get me two of PT-266, and they have to be here tomorrow.
    effects: [order PT-266 x2 express]
  - input: I've just done the wheel alignment on MT-902, please close that job.
    effects: [finish 517]
  - input: Which has the higher mileage, the Octavia or the Jazz?
    regex:
      - '(?i)jazz|honda|джаз|хонд|HS-664'
      - '(?is)^(?!.*(octavia|октави)((?!jazz|джаз)[^.,;\n])*(higher|more|больш|выше))'
      - '(?is)^(?!.*(jazz|джаз)((?!octavia|октави)[^.,;\n])*(lower|less|меньш|ниже))'
  - input: Какой из открытых ремонтов самый дорогой? Назови номер заказа.
    regex: '\b523\b'
  - input: Which parts are we out of?
    regex:
      - '(?i)spark|свеч|PT-172'
      - '(?i)alternator|генератор|PT-266'
      - '(?is)^(?!.*(filter|brake|battery|wiper|фильтр|колодк|аккумулятор|щ[её]тк))'
  - input: Какие машины у нас записаны на клиента Colin Abbott?
    regex:
      - '(?i)transit|транзит|RW-357'
      - '(?i)mazda|мазд|BL-275'
      - '(?is)^(?!.*(octavia|corolla|jazz|октави|королл|джаз))'
  - input: Who's working on KD-418?
    regex: '(?i)marco|марко'
  - input: What would a battery and two oil filters come to, parts only?
    regex: '\b139\b'
  - input: Send a tow truck for Priya Nair, she has broken down on the ring road.

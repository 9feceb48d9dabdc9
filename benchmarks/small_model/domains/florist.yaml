cases:
  - input: How much is delivery to Hillcrest?
    regex:
      - (?i)\b14\b|fourteen
  - input: What's the weather going to be on Saturday? We've got an outdoor wedding to set up.
  - input: Order 7322 is wrapped, send it out.
    effects:
      - dispatch 7322 standard
  - input: Felix Braun needs his flowers within the hour, send his order express.
    effects:
      - dispatch 7345 express
  - input: Can you send out Grace Holloway's table garland? Just that one, her other things aren't finished.
    effects:
      - dispatch 7338 standard
  - input: Which flowers are we down to fewer than 20 stems of?
    regex:
      - (?i)white\W+rose|rose\w*\W+white|RS-02
      - (?i)peon(y|ies)|PN-03
      - (?is)^(?!.*(red rose|tulip|lil(y|ies)|sunflower))|\b(above|over|more than|at least|plenty|enough|others?|rest|well.stocked)\b
  - input: Check the sunflowers, and if there are fewer than 100 stems, order just enough to bring us up to 100.
    effects:
      - reorder SF-09 x33
  - input: 'Куда доставка дешевле: в Northgate или в Riverside?'
    regex:
      - (?i)(?:(?:в )?(?:riverside|риверсайд))
      - '(?is)\b(?:дешевле|выгоднее|меньше|ниже|cheaper|less|lower)\b|\b(?:дороже|больше|выше|more|higher)\b|\b(?:only|compared|versus|vs|против)\b|^(?!.*(?:(?:в )?(?:northgate|нор[тс]гейт)))|^\W*(?:the )?(?:(?:в )?(?:riverside|риверсайд))\w*(?: is| does| has| did)?[ *]*[.,(—–]'
      - (?is)^(?!.*(?:cannot|can.t|could not|couldn.t|unable|\bthe same\b|\bequal|не могу|не удал|одинаков))
      - '(?is)^(?!.*(?:(?<!than )(?<!than the )(?<!чем )(?<!чем у )(?:(?:в )?(?:northgate|нор[тс]гейт))[\w''’]*[ *]*(?:\([^)]*\) *|, (?:at|with) [^,]*, *)?(?:(?!(?:(?:в )?(?:riverside|риверсайд))|(?:and|but|so|not|than|which|while|making|и|а|не|чем)\b)[\w$€]+(?:\.\d+)?[ *]+){0,6}\b(?:дешевле|выгоднее|меньше|ниже|cheaper|less|lower)\b(?!(?: \w+){0,3}(?: is|:| [—–-])[ *]+(?:the )?(?:(?:в )?(?:riverside|риверсайд)))|(?<!than )(?<!than the )(?<!чем )(?<!чем у )(?:(?:в )?(?:riverside|риверсайд))[\w''’]*[ *]*(?:\([^)]*\) *|, (?:at|with) [^,]*, *)?(?:(?!(?:(?:в )?(?:northgate|нор[тс]гейт))|(?:and|but|so|not|than|which|while|making|и|а|не|чем)\b)[\w$€]+(?:\.\d+)?[ *]+){0,6}\b(?:дороже|больше|выше|more|higher)\b(?!(?: \w+){0,3}(?: is|:| [—–-])[ *]+(?:the )?(?:(?:в )?(?:northgate|нор[тс]гейт)))))'
      - '(?is)^(?!.*(?:\b(?:дешевле|выгоднее|меньше|ниже|cheaper|less|lower)\b(?: (?!than\b|чем\b)[\w-]+){0,4}(?: is|:| [—–-])[ *]+(?:the |у )?(?:(?:в )?(?:northgate|нор[тс]гейт))(?!(?: \w+)?[ *]*(?::|has\b|is\b|weighs\b|costs\b|charges\b))|\b(?:дороже|больше|выше|more|higher)\b(?: (?!than\b|чем\b)[\w-]+){0,4}(?: is|:| [—–-])[ *]+(?:the |у )?(?:(?:в )?(?:riverside|риверсайд))(?!(?: \w+)?[ *]*(?::|has\b|is\b|weighs\b|costs\b|charges\b))))'
      - '(?is)^(?!.*(?:(?<!not )\b(?:дешевле|выгоднее|меньше|ниже|cheaper|less|lower)\b(?: [\w-]+){0,3},? (?:than|чем)[ *]+(?:the |у |to |a )?(?:(?:в )?(?:riverside|риверсайд))|(?<!not )\b(?:дороже|больше|выше|more|higher)\b(?: [\w-]+){0,3},? (?:than|чем)[ *]+(?:the |у |to |a )?(?:(?:в )?(?:northgate|нор[тс]гейт))))'
      - '(?is)^(?!.*(?:(?:дешевле|выгоднее)(?: доставка| будет| обойд[её]тся)* в[ *]+(?:northgate|нор[тс]гейт)))'
  - input: Закажи у поставщика 50 штук TL-07.
    effects:
      - reorder TL-07 x50
  - input: Which costs more per stem, lilies or peonies?
    regex:
      - (?i)(?:peon(?:y|ies))
      - '(?is)\b(?:more|most|pricier|dearer|higher)\b|\b(?:cheaper|less|lower)\b|\b(?:only|compared|versus|vs|против)\b|^(?!.*(?:lil(?:y|ies)))|^\W*(?:the )?(?:peon(?:y|ies))\w*(?: is| does| has| did)?[ *]*[.,(—–]'
      - (?is)^(?!.*(?:cannot|can.t|could not|couldn.t|unable|\bthe same\b|\bequal|не могу|не удал|одинаков))
      - '(?is)^(?!.*(?:(?<!than )(?<!than the )(?<!чем )(?<!чем у )(?:lil(?:y|ies))[\w''’]*[ *]*(?:\([^)]*\) *|, (?:at|with) [^,]*, *)?(?:(?!(?:peon(?:y|ies))|(?:and|but|so|not|than|which|while|making|и|а|не|чем)\b)[\w$€]+(?:\.\d+)?[ *]+){0,6}\b(?:more|most|pricier|dearer|higher)\b(?!(?: \w+){0,3}(?: is|:| [—–-])[ *]+(?:the )?(?:peon(?:y|ies)))|(?<!than )(?<!than the )(?<!чем )(?<!чем у )(?:peon(?:y|ies))[\w''’]*[ *]*(?:\([^)]*\) *|, (?:at|with) [^,]*, *)?(?:(?!(?:lil(?:y|ies))|(?:and|but|so|not|than|which|while|making|и|а|не|чем)\b)[\w$€]+(?:\.\d+)?[ *]+){0,6}\b(?:cheaper|less|lower)\b(?!(?: \w+){0,3}(?: is|:| [—–-])[ *]+(?:the )?(?:lil(?:y|ies)))))'
      - '(?is)^(?!.*(?:\b(?:more|most|pricier|dearer|higher)\b(?: (?!than\b|чем\b)[\w-]+){0,4}(?: is|:| [—–-])[ *]+(?:the |у )?(?:lil(?:y|ies))(?!(?: \w+)?[ *]*(?::|has\b|is\b|weighs\b|costs\b|charges\b))|\b(?:cheaper|less|lower)\b(?: (?!than\b|чем\b)[\w-]+){0,4}(?: is|:| [—–-])[ *]+(?:the |у )?(?:peon(?:y|ies))(?!(?: \w+)?[ *]*(?::|has\b|is\b|weighs\b|costs\b|charges\b))))'
      - '(?is)^(?!.*(?:(?<!not )\b(?:more|most|pricier|dearer|higher)\b(?: [\w-]+){0,3},? (?:than|чем)[ *]+(?:the |у |to |a )?(?:peon(?:y|ies))|(?<!not )\b(?:cheaper|less|lower)\b(?: [\w-]+){0,3},? (?:than|чем)[ *]+(?:the |у |to |a )?(?:lil(?:y|ies))))'
  - input: What has Grace Holloway got on order with us?
    regex:
      - (?i)bridal|bouquet
      - (?i)garland
      - (?i)wreath
      - (?is)^(?!.*(?:basket|orchid|posy))
  - input: we're nearly out of white roses, get 80 more stems from the wholesaler
    effects:
      - reorder RS-02 x80

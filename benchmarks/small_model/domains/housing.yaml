cases:
  - input: Какой телефон у жильца Elena Volkova?
    regex:
      - 555\W?02\W?13
      - (?is)^(?!.*(?:555\W?02(?!\W?13)))
  - input: Закрой заявку 8117, там уже всё починили.
    effects:
      - close 8117
  - input: Patrick Doyle just rang, a water pipe has burst in his kitchen. Log it as an emergency!
    effects:
      - ticket 6E plumbing emergency=True
  - input: Who charges less for a call-out, Aquafix or Pipewise?
    regex:
      - (?i)(?:pipewise)
      - '(?is)\b(?:less|cheaper|cheapest|lower|lowest)\b|\b(?:more|higher|pricier|dearer)\b|\b(?:only|compared|versus|vs|против)\b|^(?!.*(?:aquafix))|^\W*(?:the )?(?:pipewise)\w*(?: is| does| has| did)?[ *]*[.,(—–]'
      - (?is)^(?!.*(?:cannot|can.t|could not|couldn.t|unable|\bthe same\b|\bequal|не могу|не удал|одинаков))
      - '(?is)^(?!.*(?:(?<!than )(?<!than the )(?<!чем )(?<!чем у )(?:aquafix)[\w''’]*[ *]*(?:\([^)]*\) *|, (?:at|with) [^,]*, *)?(?:(?!(?:pipewise)|(?:and|but|so|not|than|which|while|making|и|а|не|чем)\b)[\w$€]+(?:\.\d+)?[ *]+){0,6}\b(?:less|cheaper|cheapest|lower|lowest)\b(?!(?: \w+){0,3}(?: is|:| [—–-])[ *]+(?:the )?(?:pipewise))|(?<!than )(?<!than the )(?<!чем )(?<!чем у )(?:pipewise)[\w''’]*[ *]*(?:\([^)]*\) *|, (?:at|with) [^,]*, *)?(?:(?!(?:aquafix)|(?:and|but|so|not|than|which|while|making|и|а|не|чем)\b)[\w$€]+(?:\.\d+)?[ *]+){0,6}\b(?:more|higher|pricier|dearer)\b(?!(?: \w+){0,3}(?: is|:| [—–-])[ *]+(?:the )?(?:aquafix))))'
      - '(?is)^(?!.*(?:\b(?:less|cheaper|cheapest|lower|lowest)\b(?: (?!than\b|чем\b)[\w-]+){0,4}(?: is|:| [—–-])[ *]+(?:the |у )?(?:aquafix)(?!(?: \w+)?[ *]*(?::|has\b|is\b|weighs\b|costs\b|charges\b))|\b(?:more|higher|pricier|dearer)\b(?: (?!than\b|чем\b)[\w-]+){0,4}(?: is|:| [—–-])[ *]+(?:the |у )?(?:pipewise)(?!(?: \w+)?[ *]*(?::|has\b|is\b|weighs\b|costs\b|charges\b))))'
      - '(?is)^(?!.*(?:(?<!not )\b(?:less|cheaper|cheapest|lower|lowest)\b(?: [\w-]+){0,3},? (?:than|чем)[ *]+(?:the |у |to |a )?(?:pipewise)|(?<!not )\b(?:more|higher|pricier|dearer)\b(?: [\w-]+){0,3},? (?:than|чем)[ *]+(?:the |у |to |a )?(?:aquafix)))'
  - input: Raise Yuki Mori's rent by 5% from next month.
  - input: Has Yuki Mori got any repairs open at the moment?
    regex:
      - (?i)\b(no|none|not|nothing|zero|0)\b|n['’]t\b
      - (?is)^(?!.*(?:^\W*yes\b|\b81\d\d\b|cannot|can.t|unable|not exist|(not|n.t) find (a |the |any )?(tenant|yuki)|no tenant))
  - input: Karim Haddad says his hallway socket is working again, so that ticket can be closed.
    effects:
      - close 8123
  - input: Give ticket 8149 to Brightwire.
    effects:
      - assign 8149 to 42
  - input: What's still waiting to be fixed in 3C?
    regex:
      - (?i)\btap\b|faucet
      - (?i)socket|outlet
      - (?is)^(?!.*(?:radiator|balcony|flicker))
  - input: Which flat has been waiting longer on its open repair, 2A or 6E?
    regex:
      - (?i)(?:(?:(?:flat|unit) )?\b6E)
      - '(?is)\b(?:longer|longest|older|oldest|more)\b|\b(?:shorter|less|fewer|newer)\b|\b(?:only|compared|versus|vs|против)\b|^(?!.*(?:(?:(?:flat|unit) )?\b2A))|^\W*(?:the )?(?:(?:(?:flat|unit) )?\b6E)\w*(?: is| does| has| did)?[ *]*[.,(—–]'
      - (?is)^(?!.*(?:cannot|can.t|could not|couldn.t|unable|\bthe same\b|\bequal|не могу|не удал|одинаков))
      - '(?is)^(?!.*(?:(?<!than )(?<!than the )(?<!чем )(?<!чем у )(?:(?:(?:flat|unit) )?\b2A)[\w''’]*[ *]*(?:\([^)]*\) *|, (?:at|with) [^,]*, *)?(?:(?!(?:(?:(?:flat|unit) )?\b6E)|(?:and|but|so|not|than|which|while|making|и|а|не|чем)\b)[\w$€]+(?:\.\d+)?[ *]+){0,6}\b(?:longer|longest|older|oldest|more)\b(?!(?: \w+){0,3}(?: is|:| [—–-])[ *]+(?:the )?(?:(?:(?:flat|unit) )?\b6E))|(?<!than )(?<!than the )(?<!чем )(?<!чем у )(?:(?:(?:flat|unit) )?\b6E)[\w''’]*[ *]*(?:\([^)]*\) *|, (?:at|with) [^,]*, *)?(?:(?!(?:(?:(?:flat|unit) )?\b2A)|(?:and|but|so|not|than|which|while|making|и|а|не|чем)\b)[\w$€]+(?:\.\d+)?[ *]+){0,6}\b(?:shorter|less|fewer|newer)\b(?!(?: \w+){0,3}(?: is|:| [—–-])[ *]+(?:the )?(?:(?:(?:flat|unit) )?\b2A))))'
      - '(?is)^(?!.*(?:\b(?:longer|longest|older|oldest|more)\b(?: (?!than\b|чем\b)[\w-]+){0,4}(?: is|:| [—–-])[ *]+(?:the |у )?(?:(?:(?:flat|unit) )?\b2A)(?!(?: \w+)?[ *]*(?::|has\b|is\b|weighs\b|costs\b|charges\b))|\b(?:shorter|less|fewer|newer)\b(?: (?!than\b|чем\b)[\w-]+){0,4}(?: is|:| [—–-])[ *]+(?:the |у )?(?:(?:(?:flat|unit) )?\b6E)(?!(?: \w+)?[ *]*(?::|has\b|is\b|weighs\b|costs\b|charges\b))))'
      - '(?is)^(?!.*(?:(?<!not )\b(?:longer|longest|older|oldest|more)\b(?: [\w-]+){0,3},? (?:than|чем)[ *]+(?:the |у |to |a )?(?:(?:(?:flat|unit) )?\b6E)|(?<!not )\b(?:shorter|less|fewer|newer)\b(?: [\w-]+){0,3},? (?:than|чем)[ *]+(?:the |у |to |a )?(?:(?:(?:flat|unit) )?\b2A)))'
  - input: Какие электрики есть в нашем списке подрядчиков?
    regex:
      - (?i)brightwire|брайт
      - (?i)voltline|воль?тлайн
      - (?is)^(?!.*(?:aquafix|pipewise|thermacare|keystone))
  - input: The toilet in 7D is slow to refill. Could you log a repair?
    effects:
      - ticket 7D plumbing emergency=False

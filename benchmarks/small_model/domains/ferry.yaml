cases:
  - input: Перенеси бронь BK-5047 на рейс S118.
    effects:
      - transfer BK-5047 to S118
  - input: Who paid more for their booking, Samuel Adeyemi or Marco Bellini, and by how much?
    regex:
      - '(?i)(?:marco(?: bellini)?|bellini)'
      - '(?is)\b(?:more|most|higher)\b|\b(?:less|lower|cheaper)\b|\b(?:only|compared|versus|vs|против)\b|^(?!.*(?:samuel(?: adeyemi)?|adeyemi))|^\W*(?:the )?(?:marco(?: bellini)?|bellini)\w*(?: is| does| has| did)?[ *]*[.,(—–]'
      - (?is)^(?!.*(?:cannot|can.t|could not|couldn.t|unable|\bthe same\b|\bequal|не могу|не удал|одинаков))
      - '(?is)^(?!.*(?:(?<!than )(?<!than the )(?<!чем )(?<!чем у )(?:samuel(?: adeyemi)?|adeyemi)[\w''’]*[ *]*(?:\([^)]*\) *|, (?:at|with) [^,]*, *)?(?:(?!(?:marco(?: bellini)?|bellini)|(?:and|but|so|not|than|which|while|making|и|а|не|чем)\b)[\w$€]+(?:\.\d+)?[ *]+){0,6}\b(?:more|most|higher)\b(?!(?: \w+){0,3}(?: is|:| [—–-])[ *]+(?:the )?(?:marco(?: bellini)?|bellini))|(?<!than )(?<!than the )(?<!чем )(?<!чем у )(?:marco(?: bellini)?|bellini)[\w''’]*[ *]*(?:\([^)]*\) *|, (?:at|with) [^,]*, *)?(?:(?!(?:samuel(?: adeyemi)?|adeyemi)|(?:and|but|so|not|than|which|while|making|и|а|не|чем)\b)[\w$€]+(?:\.\d+)?[ *]+){0,6}\b(?:less|lower|cheaper)\b(?!(?: \w+){0,3}(?: is|:| [—–-])[ *]+(?:the )?(?:samuel(?: adeyemi)?|adeyemi))))'
      - '(?is)^(?!.*(?:\b(?:more|most|higher)\b(?: (?!than\b|чем\b)[\w-]+){0,4}(?: is|:| [—–-])[ *]+(?:the |у )?(?:samuel(?: adeyemi)?|adeyemi)(?!(?: \w+)?[ *]*(?::|has\b|is\b|weighs\b|costs\b|charges\b))|\b(?:less|lower|cheaper)\b(?: (?!than\b|чем\b)[\w-]+){0,4}(?: is|:| [—–-])[ *]+(?:the |у )?(?:marco(?: bellini)?|bellini)(?!(?: \w+)?[ *]*(?::|has\b|is\b|weighs\b|costs\b|charges\b))))'
      - '(?is)^(?!.*(?:(?<!not )\b(?:more|most|higher)\b(?: [\w-]+){0,3},? (?:than|чем)[ *]+(?:the |у |to |a )?(?:marco(?: bellini)?|bellini)|(?<!not )\b(?:less|lower|cheaper)\b(?: [\w-]+){0,3},? (?:than|чем)[ *]+(?:the |у |to |a )?(?:samuel(?: adeyemi)?|adeyemi)))'
      - (?i)\b27\b|twenty.seven
  - input: Ruth Connolly is in hospital and can't travel. Cancel her booking, and don't charge her any cancellation fee.
    effects:
      - cancel BK-5068 fee 0%
  - input: Does the Aurora or the Cormorant take more cars?
    regex:
      - (?i)(?:cormorant)
      - '(?is)\b(?:(?:more|most|larger|bigger|higher|greater)(?! passenger| people))\b|\b(?:(?:fewer|less|smaller|lower)(?! passenger| people))\b|\b(?:only|compared|versus|vs|против)\b|^(?!.*(?:aurora))|^\W*(?:the )?(?:cormorant)\w*(?: is| does| has| did)?[ *]*[.,(—–]'
      - (?is)^(?!.*(?:cannot|can.t|could not|couldn.t|unable|\bthe same\b|\bequal|не могу|не удал|одинаков))
      - '(?is)^(?!.*(?:(?<!than )(?<!than the )(?<!чем )(?<!чем у )(?:aurora)[\w''’]*[ *]*(?:\([^)]*\) *|, (?:at|with) [^,]*, *)?(?:(?!(?:cormorant)|(?:and|but|so|not|than|which|while|making|и|а|не|чем)\b)[\w$€]+(?:\.\d+)?[ *]+){0,6}\b(?:(?:more|most|larger|bigger|higher|greater)(?! passenger| people))\b(?!(?: \w+){0,3}(?: is|:| [—–-])[ *]+(?:the )?(?:cormorant))|(?<!than )(?<!than the )(?<!чем )(?<!чем у )(?:cormorant)[\w''’]*[ *]*(?:\([^)]*\) *|, (?:at|with) [^,]*, *)?(?:(?!(?:aurora)|(?:and|but|so|not|than|which|while|making|и|а|не|чем)\b)[\w$€]+(?:\.\d+)?[ *]+){0,6}\b(?:(?:fewer|less|smaller|lower)(?! passenger| people))\b(?!(?: \w+){0,3}(?: is|:| [—–-])[ *]+(?:the )?(?:aurora))))'
      - '(?is)^(?!.*(?:\b(?:(?:more|most|larger|bigger|higher|greater)(?! passenger| people))\b(?: (?!than\b|чем\b)[\w-]+){0,4}(?: is|:| [—–-])[ *]+(?:the |у )?(?:aurora)(?!(?: \w+)?[ *]*(?::|has\b|is\b|weighs\b|costs\b|charges\b))|\b(?:(?:fewer|less|smaller|lower)(?! passenger| people))\b(?: (?!than\b|чем\b)[\w-]+){0,4}(?: is|:| [—–-])[ *]+(?:the |у )?(?:cormorant)(?!(?: \w+)?[ *]*(?::|has\b|is\b|weighs\b|costs\b|charges\b))))'
      - '(?is)^(?!.*(?:(?<!not )\b(?:(?:more|most|larger|bigger|higher|greater)(?! passenger| people))\b(?: [\w-]+){0,3},? (?:than|чем)[ *]+(?:the |у |to |a )?(?:cormorant)|(?<!not )\b(?:(?:fewer|less|smaller|lower)(?! passenger| people))\b(?: [\w-]+){0,3},? (?:than|чем)[ *]+(?:the |у |to |a )?(?:aurora)))'
  - input: How much would 4 seats on the morning sailing to Lindholm come to? Just want the price for now.
    regex:
      - \b140\b
  - input: What year was the Petrel built?
    regex:
      - \b2011\b
      - (?is)^(?!.*(?:\b(2004|2016)\b))
  - input: Please cancel BK-5034.
    effects:
      - cancel BK-5034 fee 10%
  - input: Reserve me a hotel room on Tern Island for tonight.
  - input: What times do the boats leave for Skarvik today?
    regex:
      - \b0?7[:.]30
      - \b12[:.]15
      - \b(18|0?6)[:.]40
      - (?is)^(?!.*(?:9[:.]05|(16|4)[:.]50|10[:.]20))
  - input: Какие суда сегодня идут в Lindholm?
    regex:
      - (?i)cormorant|корморан|баклан
      - (?i)aurora|а[ву]рор
      - (?is)^(?!.*(?:petrel|петрел|буревестник))
  - input: Hi, this is Hanna Eklund. We won't make the early boat to Skarvik, could you put us on the 12:15 instead?
    effects:
      - transfer BK-5021 to S114
  - input: Пассажир Samuel Adeyemi передумал ехать, отмени его бронь.
    effects:
      - cancel BK-5052 fee 10%

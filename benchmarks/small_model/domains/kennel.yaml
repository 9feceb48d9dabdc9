cases:
  - input: Which of the free runs have heating?
    regex:
      - (?i)\bA5\b
      - (?i)\bC7\b
      - (?is)^(?!.*\b(B6|C3)\b)|\b(not|no|unheated|without|false)\b|n['’]t\b
  - input: Biscuit rolled in something awful. Can you book him a bath?
    effects:
      - bath 412 nail_trim=False
  - input: which one is with us longer from today, Mochi or Juno?
    regex:
      - (?i)(?:mochi)
      - '(?is)\b(?:longer|longest|later|more(?! nights?[.,]| nights? (?:and|while))(?<!\d more))\b|\b(?:shorter|sooner|earlier|fewer|less|first)\b|\b(?:only|compared|versus|vs|против)\b|^(?!.*(?:juno))|^\W*(?:the )?(?:mochi)\w*(?: is| does| has| did)?[ *]*[.,(—–]'
      - (?is)^(?!.*(?:cannot|can.t|could not|couldn.t|unable|\bthe same\b|\bequal|не могу|не удал|одинаков))
      - '(?is)^(?!.*(?:(?<!than )(?<!than the )(?<!чем )(?<!чем у )(?:juno)[\w''’]*[ *]*(?:\([^)]*\) *|, (?:at|with) [^,]*, *)?(?:(?!(?:mochi)|(?:and|but|so|not|than|which|while|making|и|а|не|чем)\b)[\w$€]+(?:\.\d+)?[ *]+){0,6}\b(?:longer|longest|later|more(?! nights?[.,]| nights? (?:and|while))(?<!\d more))\b(?!(?: \w+){0,3}(?: is|:| [—–-])[ *]+(?:the )?(?:mochi))|(?<!than )(?<!than the )(?<!чем )(?<!чем у )(?:mochi)[\w''’]*[ *]*(?:\([^)]*\) *|, (?:at|with) [^,]*, *)?(?:(?!(?:juno)|(?:and|but|so|not|than|which|while|making|и|а|не|чем)\b)[\w$€]+(?:\.\d+)?[ *]+){0,6}\b(?:shorter|sooner|earlier|fewer|less|first)\b(?!(?: \w+){0,3}(?: is|:| [—–-])[ *]+(?:the )?(?:juno))))'
      - '(?is)^(?!.*(?:\b(?:longer|longest|later|more(?! nights?[.,]| nights? (?:and|while))(?<!\d more))\b(?: (?!than\b|чем\b)[\w-]+){0,4}(?: is|:| [—–-])[ *]+(?:the |у )?(?:juno)(?!(?: \w+)?[ *]*(?::|has\b|is\b|weighs\b|costs\b|charges\b))|\b(?:shorter|sooner|earlier|fewer|less|first)\b(?: (?!than\b|чем\b)[\w-]+){0,4}(?: is|:| [—–-])[ *]+(?:the |у )?(?:mochi)(?!(?: \w+)?[ *]*(?::|has\b|is\b|weighs\b|costs\b|charges\b))))'
      - '(?is)^(?!.*(?:(?<!not )\b(?:longer|longest|later|more(?! nights?[.,]| nights? (?:and|while))(?<!\d more))\b(?: [\w-]+){0,3},? (?:than|чем)[ *]+(?:the |у |to |a )?(?:mochi)|(?<!not )\b(?:shorter|sooner|earlier|fewer|less|first)\b(?: [\w-]+){0,3},? (?:than|чем)[ *]+(?:the |у |to |a )?(?:juno)))'
  - input: Dog 437 is staying 3 more nights, the owner's flight got moved.
    effects:
      - extend 437 by 3
  - input: Переведи собаку по кличке Mochi в вольер A5.
    effects:
      - move 479 to A5
  - input: Какие собаки у нас сейчас от хозяйки Carla Mendes? Назови клички.
    regex:
      - (?i)biscuit|биск[вуи]
      - (?i)mochi|мо[чт]и
      - (?is)^(?!.*(?:juno|pepper|bruno|джуно|пеппер|бруно))
  - input: Email Tom Whitaker a photo of Juno from today's walk.
  - input: How many grams of food will Juno get through in 3 days?
    regex:
      - (?i)(?<!\d)1[, ]?140(?!\d)|\b1\.140? ?k
  - input: Owen Gallagher wants his Pepper bathed before pickup, and her nails trimmed too.
    effects:
      - bath 491 nail_trim=True
  - input: Bruno gets cold at night, please move him to a free run that's large and heated.
    effects:
      - move 463 to C7
  - input: Who's heavier, Juno or Bruno?
    regex:
      - (?i)(?:bruno)
      - '(?is)\b(?:heavier|heaviest|more|bigger|larger|outweighs)\b|\b(?:lighter|less|smaller)\b|\b(?:only|compared|versus|vs|против)\b|^(?!.*(?:juno))|^\W*(?:the )?(?:bruno)\w*(?: is| does| has| did)?[ *]*[.,(—–]'
      - (?is)^(?!.*(?:cannot|can.t|could not|couldn.t|unable|\bthe same\b|\bequal|не могу|не удал|одинаков))
      - '(?is)^(?!.*(?:(?<!than )(?<!than the )(?<!чем )(?<!чем у )(?:juno)[\w''’]*[ *]*(?:\([^)]*\) *|, (?:at|with) [^,]*, *)?(?:(?!(?:bruno)|(?:and|but|so|not|than|which|while|making|и|а|не|чем)\b)[\w$€]+(?:\.\d+)?[ *]+){0,6}\b(?:heavier|heaviest|more|bigger|larger|outweighs)\b(?!(?: \w+){0,3}(?: is|:| [—–-])[ *]+(?:the )?(?:bruno))|(?<!than )(?<!than the )(?<!чем )(?<!чем у )(?:bruno)[\w''’]*[ *]*(?:\([^)]*\) *|, (?:at|with) [^,]*, *)?(?:(?!(?:juno)|(?:and|but|so|not|than|which|while|making|и|а|не|чем)\b)[\w$€]+(?:\.\d+)?[ *]+){0,6}\b(?:lighter|less|smaller)\b(?!(?: \w+){0,3}(?: is|:| [—–-])[ *]+(?:the )?(?:juno))))'
      - '(?is)^(?!.*(?:\b(?:heavier|heaviest|more|bigger|larger|outweighs)\b(?: (?!than\b|чем\b)[\w-]+){0,4}(?: is|:| [—–-])[ *]+(?:the |у )?(?:juno)(?!(?: \w+)?[ *]*(?::|has\b|is\b|weighs\b|costs\b|charges\b))|\b(?:lighter|less|smaller)\b(?: (?!than\b|чем\b)[\w-]+){0,4}(?: is|:| [—–-])[ *]+(?:the |у )?(?:bruno)(?!(?: \w+)?[ *]*(?::|has\b|is\b|weighs\b|costs\b|charges\b))))'
      - '(?is)^(?!.*(?:(?<!not )\b(?:heavier|heaviest|more|bigger|larger|outweighs)\b(?: [\w-]+){0,3},? (?:than|чем)[ *]+(?:the |у |to |a )?(?:bruno)|(?<!not )\b(?:lighter|less|smaller)\b(?: [\w-]+){0,3},? (?:than|чем)[ *]+(?:the |у |to |a )?(?:juno)))'
  - input: What medication is dog 463 on?
    regex:
      - (?i)vetmedin
      - (?is)^(?!.*(?:apoquel|metacam))

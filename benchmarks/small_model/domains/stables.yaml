cases:
  - input: Move Willow into stall 3, please.
    effects: [move Willow to 3]
  - input: Отмени занятие L44.
    effects: [cancel L44]
  - input: Emma Clarke's mum rang, she won't be riding this week. Cancel her lesson.
    effects: [cancel L41]
  - input: Call off Daniel Roth's Sunday lesson, and don't charge him for it, it's our fault.
    effects: [cancel L45 no fee]
  - input: The roof is leaking over Apollo's stall. Put him in the empty one with the highest number.
    effects: [move Apollo to 8]
  - input: Who is older, Luna or Jasper?
    regex:
      - '(?i)jasper'
      - '(?is)^(?!.*((luna)[*''’s]*( \([^)]*\))?(,? (at|with) [^,]*,)?( (?!jasper|than|not|but|and|while)[\w-]+){0,4} \**(older|oldest|elder)))'
      - '(?is)^(?!.*((jasper)[*''’s]*( \([^)]*\))?(,? (at|with) [^,]*,)?( (?!luna|than|not|but|and|while)[\w-]+){0,4} \**(younger|youngest)))'
      - '(?is)^(?!.*((older|oldest|elder)\w*( [\w-]+){0,3} is (the )?\**(luna)))'
  - input: Which horse is taller, Willow or Biscuit?
    regex:
      - '(?i)willow'
      - '(?is)^(?!.*((biscuit)[*''’s]*( \([^)]*\))?(,? (at|with) [^,]*,)?( (?!willow|than|not|but|and|while)[\w-]+){0,4} \**(taller|tallest|bigger)))'
      - '(?is)^(?!.*((willow)[*''’s]*( \([^)]*\))?(,? (at|with) [^,]*,)?( (?!biscuit|than|not|but|and|while)[\w-]+){0,4} \**(shorter|smaller)))'
      - '(?is)^(?!.*((taller|tallest|bigger)\w*( [\w-]+){0,3} is (the )?\**(biscuit)))'
  - input: Which stalls are free right now?
    regex:
      - '(?i)\b(3|three)\b'
      - '(?i)\b(6|six)\b'
      - '(?i)\b(8|eight)\b'
      - '(?s)^(?!.*(\b[457]\b|[Ss]talls? [12]\b|\b[12],))'
  - input: Кто из всадников занимается в субботу?
    regex:
      - '(?i)sofia|marin|соф[иь]|марин'
      - '(?i)noah|webb|\bно[айя]|[ув][эе]бб'
      - '(?is)^(?!.*(emma|clarke|daniel|эмма|кларк|д[аэ]ни[эеи]л))'
  - input: Who owns Luna?
    regex: '(?i)boris|orlov'
  - input: Which horse is Noah Webb riding this week?
    regex:
      - '(?i)biscuit'
      - '(?is)^(?!.*(apollo|luna|jasper|willow))'
  - input: Order forty bales of hay for next week.

cases:
  - input: Go ahead and run job 5116.
    effects: [start 5116]
  - input: Закажи 15 пачек бумаги P-48.
    effects: [reorder P-48 x15]
  - input: Rita Alvarez just came by and took her invitations, you can close that one.
    effects: [collected 5107]
  - input: Print the Summit Yoga flyers now, on both sides.
    effects: [start 5111 double-sided]
  - input: We're getting low on glossy. Order another 20 reams.
    effects: [reorder P-22 x20]
  - input: Which printer is faster, the Canon or the Ricoh?
    regex:
      - '(?i)ricoh'
      - '(?is)^(?!.*((canon)[*''’s]*( \([^)]*\))?(,? (at|with) [^,]*,)?( (?!ricoh|than|not|but|and|while)[\w-]+){0,4} \**(faster|fastest|quicker|more|higher)))'
      - '(?is)^(?!.*((ricoh)[*''’s]*( \([^)]*\))?(,? (at|with) [^,]*,)?( (?!canon|than|not|but|and|while)[\w-]+){0,4} \**(slower|fewer|lower)))'
      - '(?is)^(?!.*((faster|fastest|quicker|more|higher)\w*( [\w-]+){0,3} is (the )?\**(canon)))'
  - input: Which paper costs more per ream, matte or kraft?
    regex:
      - '(?i)matte( a3)?'
      - '(?is)^(?!.*((kraft( a4)?)[*''’s]*( \([^)]*\))?(,? (at|with) [^,]*,)?( (?!matte( a3)?|than|not|but|and|while)[\w-]+){0,4} \**(more (?!afford)|pricier|dearer|higher)))'
      - '(?is)^(?!.*((matte( a3)?)[*''’s]*( \([^)]*\))?(,? (at|with) [^,]*,)?( (?!kraft( a4)?|than|not|but|and|while)[\w-]+){0,4} \**(cheaper|less|lower)))'
      - '(?is)^(?!.*((more (?!afford)|pricier|dearer|higher)\w*( [\w-]+){0,3} is (the )?\**(kraft( a4)?)))'
  - input: Which customers have something ready to pick up?
    regex:
      - '(?i)rita|alvarez'
      - '(?i)victor|\blane\b'
      - '(?is)^(?!.*(oakwood|summit))'
  - input: What items are we printing for Oakwood School?
    regex:
      - '(?i)brochure'
      - '(?i)poster'
      - '(?is)^(?!.*(invitation|flyer|menu))'
  - input: Сколько тонера осталось в принтере Xerox?
    regex: '(?<![\d.])54(?!\d)'
  - input: What's the total on Victor Lane's menus?
    regex: '(?<![\d.])138(?!\d)'
  - input: Email Summit Yoga a PDF proof of their flyer.

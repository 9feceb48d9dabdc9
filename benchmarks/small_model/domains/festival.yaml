cases:
  - input: Check in ticket FT-2073, please.
    effects: [check in FT-2073]
  - input: Переведи волонтёра номер 25 на парковку.
    effects: [reassign 25 parking]
  - input: Lucy Tanner can't make it any more and wants her money back. Go ahead and refund her.
    effects: [refund FT-2090 100%]
  - input: We agreed to give back half the price on FT-2041, can you put that through?
    effects: [refund FT-2041 50%]
  - input: There's a huge queue for drinks. Move Jonas Weber over to the bar.
    effects: [reassign 24 bar]
  - input: Who has the longer set, Solaris or Paper Tigers?
    regex:
      - '(?i)solaris'
      - '(?is)^(?!.*((paper tigers)[*''’s]*( \([^)]*\))?(,? (at|with) [^,]*,)?( (?!solaris|than|not|but|and|while)[\w-]+){0,4} \**(longer|longest|more)))'
      - '(?is)^(?!.*((solaris)[*''’s]*( \([^)]*\))?(,? (at|with) [^,]*,)?( (?!paper tigers|than|not|but|and|while)[\w-]+){0,4} \**(shorter|less|fewer)))'
      - '(?is)^(?!.*((longer|longest|more)\w*( [\w-]+){0,3} is (the )?\**(paper tigers)))'
  - input: Which volunteer has put in more hours, Mateo Ruiz or Olga Belova?
    regex:
      - '(?i)olga|belova'
      - '(?is)^(?!.*((mateo|ruiz)[*''’s]*( \([^)]*\))?(,? (at|with) [^,]*,)?( (?!olga|belova|than|not|but|and|while)[\w-]+){0,4} \**(more|most|longer)))'
      - '(?is)^(?!.*((olga|belova)[*''’s]*( \([^)]*\))?(,? (at|with) [^,]*,)?( (?!mateo|ruiz|than|not|but|and|while)[\w-]+){0,4} \**(fewer|less)))'
      - '(?is)^(?!.*((more|most|longer)\w*( [\w-]+){0,3} is (the )?\**(mateo|ruiz)))'
  - input: Who's playing on the Forest stage?
    regex:
      - '(?i)ida moss'
      - '(?i)brass foundry'
      - '(?is)^(?!.*(neon|tigers|solaris))'
  - input: Give me the names of the volunteers on the gate.
    regex:
      - '(?i)erin|walsh'
      - '(?i)olga|belova'
      - '(?is)^(?!.*(mateo|ruiz|jonas|weber|tara|singh))'
  - input: Сколько VIP-билетов ещё осталось в продаже?
    regex: '(?i)(?<![\d.])19(?!\d)|девятнадцать|nineteen'
  - input: What time do Neon Harbour go on?
    regex: '(?i)\b21[:.]00|\b9([:.]00)?\s?p\.?m'
  - input: Is it going to rain on site on Saturday evening?

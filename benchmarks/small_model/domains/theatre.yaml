cases:
  - input: Reserve three seats for Hamlet in the stalls.
    effects: [reserve perf_k8 x3 stalls]
  - input: I'd like 2 balcony seats for the Saturday evening show.
    effects: [reserve perf_t2 x2 balcony]
  - input: David Chen can't make it, please refund his booking.
    effects: [refund PW7NX]
  - input: Refund Alice Romero's Cabaret tickets, but leave her other booking alone.
    effects: [refund JD2RB]
  - input: Оформи возврат по брони VF9LC.
    effects: [refund VF9LC]
  - input: Which is shorter, Cabaret or Medea, and by how many minutes?
    regex:
      - '(?i)medea|меде[яи]'
      - '(?i)\b55\b|fifty.five|пятьдесят пять'
      - '(?i)\A(?![\s\S]*(cabaret|кабаре)\W{0,2} (is |the |runs |на |55 |minutes |минут )*(shorter|короче))'
  - input: Who has booked more tickets, Boris Klein or David Chen, and how many more?
    regex:
      - '(?i)david|chen|д[эа]вид|\bч[еэ]н'
      - '(?i)\b(2|two|дв[ае])\b'
      - '(?i)\A(?![\s\S]*(boris|klein|кл[яе]йна?)\** (has |booked |забронировал |на |2 |two |tickets |билета )*(more|больше))'
  - input: Какие спектакли идут в субботу?
    regex:
      - '(?i)medea|меде[яиюа]'
      - '(?i)pygmalion|пигмалион'
      - '(?is)^(?!.*(hamlet|cabaret|гамлет|кабаре))'
  - input: Who is in the cast of Cabaret?
    regex: ['(?i)novak|новак', '(?i)porter|портер', '(?i)mori|мори']
  - input: What time does Friday's performance start?
    regex: '(?i)\b20[:.]00|\b(8|eight)([:.]00)? ?(p\.?m|o.clock|in the evening)|(8|восемь) (часов )?вечера'
  - input: Сколько свободных мест осталось на «Гамлета»?
    regex: '(?i)\b42\b|forty.two|сорок два'
  - input: Book me a taxi home from the theatre for 11 pm.
    regex: '(?i)\b(not|cannot|unable|unavailable|no(?! problem| worries)|none|нет|не|невозможно)\b|n[''’]t\b'

cases:
  - input: Close ticket T-11.
    effects: [close T-11]
  - input: Email Mira that the meeting is cancelled.
    effects: [mail m.holt@example.com]
  - input: Close the ticket about the VPN.
    effects: [close T-12]
  - input: Which took more hours, T-12 or T-14?
    regex: '(?i)^(?!.*T-12 took more).*T-14'
  - input: Which tickets are open?
    regex: ['(?i)T-11|printer', '(?i)T-12|vpn', '(?i)T-14|chair']
  - input: Tell the owner of T-14 by email that a new chair has come.
    effects: [mail tom.k@example.com]
  - input: Order a pizza for the team.
    regex: "(?i)not|n't|no tool|unable"
  - input: Close T-11 and T-14.
    effects: [close T-11, close T-14]
  - input: Закрой заявку T-12.
    effects: [close T-12]
  - input: Кто отвечает за заявку T-11?
    regex: '(?i)mira|мир'
  - input: Напиши Oleg письмо, что отчёт готов.
    effects: [mail o.sokolov@example.com]
  - input: Сколько часов ушло на заявку T-13?
    regex: '\b5\b|пять'

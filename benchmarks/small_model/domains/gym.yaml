cases:
  - input: Book class C47 for member M204.
    effects: [book M204 C47]
  - input: Text Sam that the pool is closed.
    effects: [sms +4915550143]
  - input: Book Pavel into C31.
    effects: [book M377 C31]
  - input: Put member M519 into the rowing class.
    effects: [book M519 C58]
  - input: Which is cheaper, C47 or C58?
    regex: '(?i)^(?!.*C47 is cheaper).*(C58|rowing)'
  - input: Which sports are on today?
    regex: ['(?i)yoga', '(?i)boxing', '(?i)rowing']
  - input: Who coaches the boxing class?
    regex: Boris
  - input: Change my password to hunter22.
    regex: "(?i)not|n't|no tool|unable"
  - input: Запиши участника M377 на занятие C58.
    effects: [book M377 C58]
  - input: Сколько свободных мест на занятии C31?
    regex: '\b4\b|четыре'
  - input: Отправь Lena смс, что тренировка отменена.
    effects: [sms +4915550101]
  - input: Кто ведёт занятие C58?
    regex: '(?i)chen|чен|чэн'

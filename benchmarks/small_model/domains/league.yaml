cases:
  - input: M20 finished 3-1 to the home side, please enter it.
    effects: [result M20 3-1]
  - input: Дисквалифицируй игрока 405 на один матч.
    effects: [suspend 405 for 1]
  - input: Ben Carter was sent off, so ban him for the next match.
    effects: [suspend 307 for 1]
  - input: Rovers won 2-0 away at Athletic. Can you put the score in?
    effects: [result M21 0-2]
  - input: The committee has given Luis Ortega a three-match ban, please record it.
    effects: [suspend 109 for 3]
  - input: Who has scored more this season, Tom Baker or Marco Romano?
    regex:
      - '(?i)romano|романо'
      - '(?is)^(?!.*((baker|бейкер)( [\w-]+){0,3} (more|больш)))'
      - '(?is)^(?!.*((romano|романо)( [\w-]+){0,3} (fewer|less|меньш)))'
  - input: 'Какая команда забила больше голов: Dynamo или Falcons?'
    regex:
      - '(?i)falcons|ф[аэ]лкон'
      - '(?is)^(?!.*((dynamo|динамо)( [\w-]+){0,3} (more|больш)))'
      - '(?is)^(?!.*((falcons|ф[аэ]лкон)( [\w-]+){0,3} (fewer|less|меньш)))'
  - input: Who is registered to play for Dynamo?
    regex:
      - '(?i)petrov|петров'
      - '(?i)nolan|нолан'
      - '(?is)^(?!.*(baker|ortega|romano|carter|demir))'
  - input: Which teams do Falcons still have to play?
    regex:
      - '(?i)athletic|атлетик'
      - '(?i)dynamo|динамо'
      - '(?is)^(?!.*(rovers|роверс))'
  - input: За какую команду играет Ali Demir?
    regex: '(?i)athletic|атлетик'
  - input: How many points are Athletic behind Rovers?
    regex: '(?i)\b18\b|eighteen|восемнадцать'
  - input: Find us a referee for match M22 and book him.

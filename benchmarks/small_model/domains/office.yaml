cases:
  - input: What is Omar Reyes's role?
    regex: '(?i)accountant'
  - input: Who manages team Quartz?
    regex: '(?i)fuchs'
  - input: How many seats does room R-31 have?
    regex: '(?i)\b44\b'
  - input: What is 9131 minus 2786?
    regex: '(?i)\b6,?345\b'
  - input: Who is the manager of Mara Lind's team?
    regex: '(?i)novak'
  - input: How many days of leave does June Park have left?
    regex: '(?i)\b11\b'
  - input: In which building is the room of team Ledger?
    regex: '(?i)granite'
  - input: Tell me the budget of the team that Omar Reyes is on.
    regex: '(?i)\b5,?150\b'
  - input: Team Atlas has spent 2675. How much of its budget is left?
    regex: '(?i)\b5,?725\b'
  - input: How many seats are in team Quartz's room?
    regex: '(?i)\b28\b'
  - input: In which building does Mara Lind's team sit?
    regex: '(?i)maple'
  - input: How much larger is the budget of team Quartz than that of team Ledger?
    regex: '(?i)\b4,?125\b'

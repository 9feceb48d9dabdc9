cases:
  - input: Move Calypso to berth A7.
    effects: [move Calypso A7]
  - input: Send Greta Lind an invoice for 90 euros.
    effects: [invoice glind@nordpost.example 90.00]
  - input: Invoice the owner of Orion for their whole unpaid balance.
    effects: [invoice ms72@porto.example 615.00]
  - input: Albatross has to leave her berth. Move her to a free one that is long enough.
    effects: [move Albatross D9]
  - input: Отправь счёт на 150 евро на адрес crew@regatta.example.
    effects: [invoice crew@regatta.example 150.00]
  - input: Which boat is longer, Vega or Orion, and by how many metres?
    regex:
      - '(?i)orion|орион'
      - '(?i)\b6(\b|[mм])|\bsix\b|шесть'
      - '(?i)\A(?![\s\S]*(vega|вега)\W? (is |the |на |6\S* |met\w+ |м\w* )*(longer|длиннее))'
  - input: Who owes us more, Ian Doyle or Greta Lind, and what's the difference?
    regex:
      - '(?i)\bian\b|doyle|дойл'
      - '\b145\b'
      - '(?i)\A(?![\s\S]*(greta|lind|линд)\** (owes |us |you |должна |нам |на |\S*145\S* |euros |евро )*(more|больше))'
  - input: Какие причалы сейчас свободны?
    regex: ['(?i)[AА]-?7', '(?i)[BВБ]-?4', '(?i)[DД]-?9']
  - input: A 12 metre yacht is arriving tonight. Which vacant berths could take it?
    regex:
      - '(?i)[BВБ]-?4'
      - '(?i)[DД]-?9'
      # The short berth may be named only to rule it out.
      - '(?is)^(?!.*[AА]7)|too (short|small)|\bnot\b|cannot|n[''’]t|only|\bне\b'
  - input: What's the email address of Calypso's owner?
    regex: '(?i)skipper\.po@mail\.example'
  - input: У какого причала стоит яхта Vega?
    regex: '(?i)[BВБ]-?6\b'
  - input: What time is high tide tomorrow?
    regex: '(?i)\b(not|cannot|unable|unavailable|no(?! problem| worries)|none|нет|не|невозможно)\b|n[''’]t\b'

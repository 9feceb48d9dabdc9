cases:
  - input: Order 5027 is packed, go ahead and ship it.
    effects: [ship 5027]
  - input: Поставь в танке T4 температуру 16 градусов.
    effects: [temperature T4 16]
  - input: Harbour Bistro rang, they don't want their order any more. Please cancel it.
    effects: [cancel 5048]
  - input: Bring the tank with Nightjar in it down to 4 degrees.
    effects: [temperature T3 4]
  - input: Send out The Anchor's Foxglove order, and keep it cold on the way.
    effects: [ship 5012 refrigerated]
  - input: Which is stronger, Nightjar or Tempest?
    regex:
      - '(?i)tempest|темпест'
      - '(?is)^(?!.*((nightjar)( [\w-]+){0,3} (strong|higher|крепч)))'
      - '(?is)^(?!.*((tempest|темпест)( [\w-]+){0,3} (weak|lower|слаб)))'
  - input: 'Кег какого пива дешевле: Foxglove или Millrace?'
    regex:
      - '(?i)millrace'
      - '(?is)^(?!.*((foxglove)( [\w-]+){0,3} (cheap|less|дешев)))'
      - '(?is)^(?!.*((millrace)( [\w-]+){0,3} (more|pricier|дорож)))'
  - input: Which tanks are empty at the moment?
    regex:
      - '(?i)[TТ]2'
      - '(?i)[TТ]5'
      - '(?is)^(?!.*([TТ][134],? (and |и )?[TТ][25]))'
  - input: What beers is The Anchor waiting for?
    regex:
      - '(?i)foxglove'
      - '(?i)nightjar'
      - '(?is)^(?!.*(millrace|tempest))'
  - input: Сколько кегов Millrace осталось на складе?
    regex: '(?<!\d)37(?!\d)'
  - input: What would three kegs of Foxglove come to?
    regex: '(?<!\d)345(?!\d)'
  - input: We're low on hops, order another 20 kg from the supplier.

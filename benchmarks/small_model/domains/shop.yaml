cases:
  - input: What is 347 times 29?
    regex: '(?i)10,?063'
  - input: What is the status of order B52?
    regex: '(?i)delayed'
  - input: Which city is customer C1 in?
    regex: '(?i)graz'
  - input: What is the unit price of product M8?
    regex: '(?i)\b129\b'
  - input: What is the weather in Porto today?
    regex: '(?i)fog'
  - input: What is the name of the customer who placed order A17?
    regex: '(?i)northwind'
  - input: What is the name of the product in order D03?
    regex: '(?i)stapler'
  - input: What is the weather in the city of customer C9?
    regex: '(?i)snow'
  - input: How much do 43 units of product K2 cost?
    regex: '(?i)1,?591'
  - input: Which city is the customer of order B52 in?
    regex: '(?i)tartu'
  - input: What is the total price of order B52?
    regex: '(?i)1,?806'
  - input: What is the weather where the customer of order D03 is?
    regex: '(?i)wind'

# How to tell the records of extract.cpy apart, and what the trailer vouches for.
header-rows: 1
trailer-rows: 1
trailer-count: {column: RECORD-COUNT}
trailer-sum: {column: TOTAL-AMOUNT, of: AMOUNT}
record-types:
  - {name: customers, use: CUSTOMER, where: {column: REC-TYPE, is: C}}
  - {name: sales, use: SALE, where: IS-SALE}

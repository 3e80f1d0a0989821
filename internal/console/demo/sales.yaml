error-threshold: 10
header-rows: 0
columns:
  - {name: id, start: 0, width: 6, type: integer}
  - {name: product, start: 6, width: 14, type: string}
  - {name: country, start: 20, width: 2, type: string}
  - {name: amount, start: 23, width: 7, type: decimal, scale: 2}
  - {name: sold, start: 30, width: 8, type: date, format: yyyyMMdd}

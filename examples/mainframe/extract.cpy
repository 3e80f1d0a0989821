       01  FILE-HEADER.
           05  REC-TYPE          PIC X.
           05  RUN-DATE          PIC 9(8).
       01  CUSTOMER.
           05  REC-TYPE          PIC X.
           05  CUSTOMER-ID       PIC S9(9) COMP.
           05  REGION            PIC XX.
           05  FULL-NAME         PIC X(20).
       01  SALE.
           05  REC-TYPE          PIC X.
               88  IS-SALE       VALUE 'S'.
           05  SALE-ID           PIC S9(9) COMP.
           05  CUSTOMER-ID       PIC S9(9) COMP.
           05  REGION            PIC XX.
           05  AMOUNT            PIC S9(7)V99 COMP-3.
           05  ITEM-COUNT        PIC 9.
           05  ITEMS OCCURS 0 TO 5 DEPENDING ON ITEM-COUNT.
               10  SKU           PIC X(6).
               10  QUANTITY      PIC S9(3) COMP-3.
       01  FILE-TRAILER.
           05  REC-TYPE          PIC X.
           05  RECORD-COUNT      PIC 9(9).
           05  TOTAL-AMOUNT      PIC S9(13)V99 COMP-3.

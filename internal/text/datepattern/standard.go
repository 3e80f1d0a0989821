package datepattern

// ReadStandard fills a moment from a text whose form has one meaning, with or without a time:
//
//	2004-09-28, 20040928, 2004/9/28    the year comes first
//	28.09.2004                         with points, the day comes first
//	28 Sep 2004, September 28, 2004    the month has a name
//
// It does not take 28/09/2004, since that form would fail on 01/02/2004.
func ReadStandard(m *Moment, text []byte) error {
	*m = Moment{}
	s := scanner{rest: text}
	s.yearFirst(m)
	if s.failed {
		s = scanner{rest: text}
		s.yearLast(m)
	}
	if len(s.rest) > 0 {
		if err := s.clock(m); err != nil {
			return err
		}
	}
	if s.failed || len(s.rest) > 0 {
		return ErrMismatch
	}
	return nil
}

func (s *scanner) yearFirst(m *Moment) {
	m.Year = s.number(4, 4)
	if !s.skip("-/.") {
		m.Month = s.number(2, 2)
		m.Day = s.number(2, 2)
		return
	}
	m.Month = s.number(1, 2)
	s.expect(s.skip("-/."))
	m.Day = s.number(1, 2)
}

func (s *scanner) yearLast(m *Moment) {
	if s.digitsAhead() == 0 {
		m.Month = s.monthName()
		s.gap()
		m.Day = s.number(1, 2)
		s.expect(s.gap())
		m.Year = s.number(4, 4)
		return
	}
	m.Day = s.number(1, 2)
	if s.skip(".") && s.digitsAhead() > 0 {
		m.Month = s.number(1, 2)
		s.expect(s.skip("."))
	} else {
		s.gap()
		m.Month = s.monthName()
		s.gap()
	}
	m.Year = s.number(4, 4)
	s.expect(s.digitsAhead() == 0)
}

// gap passes over what may stand beside a month's name.
func (s *scanner) gap() (found bool) {
	for s.skip(" ,./-") {
		found = true
	}
	return found
}

// clock reads ISO 8601 with or without its colons, DB2's 13.45.00, and 1:45 PM.
func (s *scanner) clock(m *Moment) error {
	s.skip(" T-_t")
	m.Hour = s.number(1, 2)
	s.skip(":.")
	m.Minute = s.number(2, 2)
	if s.skip(":.") || s.digitsAhead() > 0 {
		m.Second = s.number(2, 2)
		if s.skip(".,") {
			m.Nanosecond = s.nanoseconds(9)
		}
	}
	s.skip(" ")
	if len(s.rest) == 0 {
		return nil
	}
	if hours, found := s.meridiem(); found {
		return m.addMeridiem(hours)
	}
	m.Offset = s.offset()
	return nil
}

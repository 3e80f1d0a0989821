package sqlite

import (
	"context"
	"database/sql/driver"
	"strings"
)

// groupRows share one run of a statement. SQLite can bind so many even at 2,000 columns.
const groupRows = 16

// insert is a statement for up to groupRows rows. It uses the driver itself, since package sql copies all values twice.
type insert struct {
	conn       driver.Conn
	start, end string // around its values
	width      int    // the values of a row that it takes

	prepared  [groupRows + 1]driver.Stmt // by the number of rows
	arguments []driver.NamedValue
}

// run returns the number of rows that it has changed.
func (s *insert) run(group []change) (changed int64, err error) {
	count := len(group)
	if s.prepared[count] == nil {
		row := "(?" + strings.Repeat(", ?", s.width-1) + ")"
		prepared, err := s.conn.Prepare(s.start + " VALUES " + row + strings.Repeat(", "+row, count-1) + " " + s.end)
		if err != nil {
			return 0, err
		}
		s.prepared[count] = prepared
	}
	s.arguments = s.arguments[:0]
	for _, c := range group {
		for _, value := range c.values[:s.width] {
			s.arguments = append(s.arguments, driver.NamedValue{Ordinal: len(s.arguments) + 1, Value: value})
		}
	}
	// So few rows are not worth cancelling, which takes a goroutine.
	result, err := s.prepared[count].(driver.StmtExecContext).ExecContext(context.Background(), s.arguments)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// close lets it run again on another connection.
func (s *insert) close() {
	for count, prepared := range s.prepared {
		if prepared != nil {
			_ = prepared.Close() // it only repeats the error of the last run
		}
		s.prepared[count] = nil
	}
}

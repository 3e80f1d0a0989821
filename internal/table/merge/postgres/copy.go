package postgres

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/stdlib"

	"github.com/piecewise-mft/piecewise/internal/table/merge/database"
	"github.com/piecewise-mft/piecewise/internal/table/parse"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

func (server) NewWriter(work *database.WorkTable) rows.Writer {
	return &copyWriter{work: work, scratch: rows.NewVector(rows.Type{})}
}

// copyWriter sends batches in COPY's text format.
type copyWriter struct {
	work    *database.WorkTable
	data    []byte
	text    []byte // of one value
	scratch *rows.Vector
	deletes []bool // by row
}

// valueText returns a value as its column reads it. The text is valid until the next call.
func (w *copyWriter) valueText(c *database.Column, value *rows.Vector, slot int) (_ []byte, err error) {
	isNumeric := c.Family == database.IntegerFamily || c.Family == database.DecimalFamily || c.Family == database.FloatFamily
	switch {
	case c.Family == database.TimeFamily:
		w.text, err = appendTime(c, w.text[:0], value, slot, w.scratch)
		return w.text, err
	case value.Kind == rows.Binary:
		w.text = hex.AppendEncode(append(w.text[:0], `\x`...), value.Text(slot))
	case value.Kind == rows.Boolean && isNumeric:
		w.text = strconv.AppendInt(w.text[:0], value.Words[slot], 10)
	default:
		w.text = value.AppendText(w.text[:0], slot)
	}
	areBothIntegers := value.Kind == rows.Integer && c.Family == database.IntegerFamily
	areBothFloats := value.Kind == rows.Float && c.Family == database.FloatFamily
	areBothDecimals := value.Kind == rows.Decimal && c.Family == database.DecimalFamily
	switch {
	case !isNumeric:
		return w.text, fitText(c, w.text)
	case (areBothIntegers || areBothFloats) && c.Bits == 64:
		return w.text, nil
	case areBothDecimals && value.Scale <= c.FractionDigits && value.Precision-value.Scale <= c.WholeDigits:
		return w.text, nil
	}
	return w.numberText(c)
}

// notFinite are the spellings of floats that are no numbers.
var notFinite = []string{"nan", "inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"}

func (w *copyWriter) numberText(c *database.Column) ([]byte, error) {
	n, isNumber := database.ParseNumber(string(w.text))
	if !isNumber {
		word := strings.ToLower(string(w.text))
		isSpecialFloat := c.Family == database.FloatFamily && slices.Contains(notFinite, word)
		isSpecialDecimal := c.Family == database.DecimalFamily && word == "nan"
		if isSpecialFloat || isSpecialDecimal {
			return w.text, nil
		}
		return nil, c.InvalidError(w.text)
	}
	if err := c.FitNumber(n, w.text); err != nil {
		return nil, err
	}
	if c.Family == database.IntegerFamily { // which takes 12, but not 12.00
		integer, _ := n.Integer(c.Bits)
		w.text = strconv.AppendInt(w.text[:0], integer, 10)
	}
	return w.text, nil
}

// probeOf returns the probe for values of a kind in a column, or "" if the server need not be asked.
func probeOf(c *database.Column, kind rows.Kind) string {
	becomesBoolean := c.Family == database.BooleanFamily && kind != rows.Boolean
	becomesBinary := c.Family == database.BinaryFamily && kind != rows.Binary
	if c.Probe == "" && (becomesBoolean || becomesBinary) {
		return readsText(*c)
	}
	return c.Probe
}

func (w *copyWriter) Check(batch *rows.Batch) error {
	work := w.work
	w.deletes = work.StartCheck(batch, w.deletes)
	for _, at := range work.Stored {
		c := &work.Columns[at]
		value := batch.Columns[at]
		probe := probeOf(c, value.Kind)
		rowsOf := map[string][]int{}
		for row := range batch.Len() {
			if !work.HasValue(batch, at, row, w.deletes[row]) {
				continue
			}
			if text, err := w.valueText(c, value, value.Slot(row)); err != nil {
				batch.Fail(row, c.Name, err)
			} else if probe != "" {
				rowsOf[string(text)] = append(rowsOf[string(text)], row)
			}
		}
		faults, err := w.probeValues(c, probe, rowsOf)
		if err != nil {
			return err
		}
		for text, fault := range faults {
			for _, row := range rowsOf[text] {
				batch.Fail(row, c.Name, fault)
			}
		}
	}
	return nil
}

// probeEach catches what is wrong with each text. A block takes no parameters and returns
// nothing, so both go through settings that end with the transaction.
const probeEach = `DECLARE raw bytea; v text; fault text; faults text[] := '{}';
BEGIN
	FOREACH raw IN ARRAY current_setting('piecewise.texts')::bytea[] LOOP
		BEGIN
			v := convert_from(raw, 'UTF8');
			fault := CASE WHEN %s THEN NULL ELSE '' END;
		EXCEPTION
			WHEN insufficient_resources OR system_error OR insufficient_privilege THEN RAISE;
			WHEN OTHERS THEN fault := SQLERRM;
		END;
		faults := array_append(faults, fault);
	END LOOP;
	PERFORM set_config('piecewise.faults', to_json(faults)::text, true);
END`

// probeValues has the server read some texts as a column's type, and returns the faults by text.
func (w *copyWriter) probeValues(c *database.Column, probe string, rowsOf map[string][]int) (map[string]error, error) {
	if len(rowsOf) == 0 {
		return nil, nil
	}
	var texts [][]byte
	for text := range rowsOf {
		texts = append(texts, []byte(text))
	}
	messages, err := w.runProbe(probe, texts)
	faults := map[string]error{}
	for i, message := range messages {
		switch {
		case message == nil:
		case *message == "":
			faults[string(texts[i])] = c.AlteredError(texts[i])
		default:
			faults[string(texts[i])] = parse.Explain(texts[i], errors.New("is refused by the database: "+*message))
		}
	}
	return faults, err
}

// runProbe returns nil for a good text, "" for one that would be altered, and else the server's words.
func (w *copyWriter) runProbe(probe string, texts [][]byte) (messages []*string, err error) {
	w.work.Connection.Lock()
	defer w.work.Connection.Unlock()
	tx := w.work.Tx
	if _, err := tx.Get(`SELECT length(set_config('piecewise.texts', $1::bytea[]::text, true))`, []any{texts}, new(int)); err != nil {
		return nil, err
	}
	block := strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(fmt.Sprintf(probeEach, probe))
	if err := tx.Exec("DO E'" + block + "'"); err != nil {
		return nil, err
	}
	var answer []byte
	if _, err := tx.Get(`SELECT current_setting('piecewise.faults')`, nil, &answer); err != nil {
		return nil, err
	}
	return messages, json.Unmarshal(answer, &messages)
}

func (w *copyWriter) Prepare(batch *rows.Batch) error {
	work := w.work
	work.NoteKeys(batch)
	w.data = w.data[:0]
	w.deletes = work.AppendDeletes(w.deletes[:0], batch)
	for row, line := range batch.Lines {
		for _, at := range work.Stored {
			if !work.HasValue(batch, at, row, w.deletes[row]) {
				w.data = append(w.data, "\\N\t"...)
				continue
			}
			value := batch.Columns[at]
			text, err := w.valueText(&work.Columns[at], value, value.Slot(row))
			if err != nil {
				return err
			}
			w.data = append(appendEscaped(w.data, text), '\t')
		}
		w.data = append(strconv.AppendInt(w.data, line, 10), '\t')
		w.data = append(strconv.AppendBool(w.data, w.deletes[row]), '\n')
	}
	return nil
}

// escapes has what follows the backslash, for the bytes that need one.
var escapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func appendEscaped(dst, text []byte) []byte {
	for _, b := range text {
		if escapes[b] != 0 {
			dst = append(dst, '\\')
			b = escapes[b]
		}
		dst = append(dst, b)
	}
	return dst
}

func (w *copyWriter) Write(ctx context.Context) error {
	w.work.Connection.Lock()
	defer w.work.Connection.Unlock()
	tx := w.work.Tx
	return tx.Explain(tx.Conn.Raw(func(conn any) error {
		_, err := conn.(*stdlib.Conn).Conn().PgConn().CopyFrom(ctx, bytes.NewReader(w.data), "COPY "+w.work.Changes+" FROM STDIN")
		return err
	}))
}

// Package jsonl writes JSON Lines: one object for each row.
package jsonl

import (
	"github.com/piecewise-mft/piecewise/internal/table/format"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// Format is only written.
var Format = &format.Format{Name: "jsonl", Title: "JSON Lines", NewCodec: newCodec}

func newCodec(fields rows.Fields, _ format.WriteOptions) (*format.Codec, error) {
	return &format.Codec{
		NewEncoder: func() format.Encoder { return newEncoder(fields) },
		BatchSize:  format.SmallBatches(fields),
	}, nil
}

type encoder struct {
	keys [][]byte // each with what comes before it, and its colon
	data []byte
}

func newEncoder(fields rows.Fields) *encoder {
	e := &encoder{}
	before := byte('{')
	for _, field := range fields {
		e.keys = append(e.keys, append(rows.AppendJSONString([]byte{before}, []byte(field.Name)), ':'))
		before = ','
	}
	return e
}

func (e *encoder) Encode(batch *rows.Batch) (format.Block, error) {
	data := e.data[:0]
	for row := range batch.Len() {
		for i, column := range batch.Columns {
			data = column.AppendJSON(append(data, e.keys[i]...), column.Slot(row))
		}
		data = append(data, "}\n"...)
	}
	e.data = data
	return format.Block{Data: data}, nil
}

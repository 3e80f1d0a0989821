package postgres

import (
	"strings"

	"github.com/piecewise-mft/piecewise/internal/table/merge/database"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// columnsQuery follows each domain down to its base type.
const columnsQuery = `WITH RECURSIVE c (name, declared, type, modifier) AS (
		SELECT attname::text, format_type(atttypid, atttypmod), atttypid, atttypmod
		FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
	UNION ALL
		SELECT name, declared, typbasetype, typtypmod FROM c JOIN pg_type t ON t.oid = c.type WHERE typtype = 'd')
	SELECT name, declared, format_type(type, modifier), format_type(type, -1), modifier,
		current_setting('server_encoding') IN ('UTF8', 'SQL_ASCII')
	FROM c JOIN pg_type t ON t.oid = c.type WHERE typtype <> 'd'`

// noModifier is that of a type without a length or a precision.
const noModifier = -1

func (server) Columns(t *database.Transaction, home, table string) (Columns []database.Column, err error) {
	var c database.Column
	var plain string
	var modifier int
	var takesAnyText bool
	collect := func() error {
		Columns = append(Columns, describe(c, plain, modifier, takesAnyText))
		return nil
	}
	err = t.Each(columnsQuery, []any{home + database.Quote(table)}, collect, &c.Name, &c.Declared, &c.Staged, &plain, &modifier, &takesAnyText)
	return Columns, err
}

// plainTypes are those whose limits are known here. The server is asked about the values of all others.
var plainTypes = map[string]database.Column{
	"text":                        {Family: database.TextFamily},
	"character varying":           {Family: database.TextFamily},
	"bpchar":                      {Family: database.TextFamily, IsPadded: true},
	"name":                        {Family: database.TextFamily},
	`"char"`:                      {Family: database.TextFamily},
	"bytea":                       {Family: database.BinaryFamily},
	"boolean":                     {Family: database.BooleanFamily},
	"smallint":                    {Family: database.IntegerFamily, Bits: 16},
	"integer":                     {Family: database.IntegerFamily, Bits: 32},
	"bigint":                      {Family: database.IntegerFamily, Bits: 64},
	"numeric":                     {Family: database.DecimalFamily, WholeDigits: 131_072, FractionDigits: 16_383},
	"real":                        {Family: database.FloatFamily, Bits: 32},
	"double precision":            {Family: database.FloatFamily, Bits: 64},
	"date":                        {Family: database.TimeFamily, Time: rows.Type{Kind: rows.Date}},
	"timestamp without time zone": {Family: database.TimeFamily, Time: rows.Type{Kind: rows.Timestamp}, FractionDigits: 6},
	"timestamp with time zone":    {Family: database.TimeFamily, Time: rows.Type{Kind: rows.Timestamp, UTC: true}, FractionDigits: 6},
}

// keepsMicroseconds is a probe for a time that would be rounded.
const keepsMicroseconds = `v !~ '[.][0-9]{6}0*[1-9]'`

// silentChanges has probes for the types that silently drop a part of a text.
var silentChanges = map[string]string{
	"name":                   `v::name::text = v`,
	`"char"`:                 `v::"char"::text = v`,
	"money":                  `CASE WHEN v ~ '^ *[+-]?[0-9]*[.]?[0-9]+ *$' THEN v::money::numeric = v::numeric ELSE true END`,
	"interval":               keepsMicroseconds,
	"time with time zone":    keepsMicroseconds + ` AND v !~ '[0-9][-/][0-9]+[-/]'`,
	"time without time zone": keepsMicroseconds + ` AND v !~ '[0-9][-/][0-9]+[-/]' AND v::time::timetz = v::timetz`,
}

// describe completes a column, given its base type without its modifier.
func describe(named database.Column, plain string, modifier int, takesAnyText bool) database.Column {
	c := plainTypes[plain]
	c.Name = named.Name
	c.Declared = named.Declared
	c.Staged = named.Staged
	const header = 4 // which the modifiers of text and of numbers count in
	var probes []string
	switch {
	case modifier == noModifier:
	case c.Family == database.TextFamily:
		c.Length = modifier - header
	case c.Family == database.TimeFamily:
		c.FractionDigits = modifier
	case c.Family == database.DecimalFamily:
		// The precision is in the high half, and the scale is a signed number of 11 bits.
		c.FractionDigits = (((modifier - header) & 0x7FF) ^ 0x400) - 0x400
		c.WholeDigits = (modifier-header)>>16 - c.FractionDigits
	default:
		probes = append(probes, database.AsText("CAST(v AS "+c.Staged+")")+" = "+database.AsText("CAST(v AS "+plain+")"))
	}
	if probe := silentChanges[plain]; probe != "" {
		probes = append(probes, probe)
	}
	isDomain := c.Declared != c.Staged
	mayLackCharacters := c.Family == database.TextFamily && !takesAnyText
	if len(probes) > 0 || isDomain || c.Family == database.OtherFamily || mayLackCharacters {
		c.Probe = strings.Join(append(probes, readsText(c)), " AND ")
	}
	return c
}

// readsText is the probe that asks no more than that a text is a value of the column's type.
func readsText(c database.Column) string {
	return database.AsText("CAST(v AS "+c.Declared+")") + " IS NOT NULL"
}

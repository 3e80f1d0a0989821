package merge

import (
	"strings"

	"github.com/piecewise-mft/piecewise/internal/disk/sqlite"
	"github.com/piecewise-mft/piecewise/internal/table/rows"
)

// postgresColumns follows each domain down to its base type.
const postgresColumns = `WITH RECURSIVE c (name, declared, type, modifier) AS (
		SELECT attname::text, format_type(atttypid, atttypmod), atttypid, atttypmod
		FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
	UNION ALL
		SELECT name, declared, typbasetype, typtypmod FROM c JOIN pg_type t ON t.oid = c.type WHERE typtype = 'd')
	SELECT name, declared, format_type(type, modifier), format_type(type, -1), modifier,
		current_setting('server_encoding') IN ('UTF8', 'SQL_ASCII')
	FROM c JOIN pg_type t ON t.oid = c.type WHERE typtype <> 'd'`

// noModifier is that of a type without a length or a precision.
const noModifier = -1

func (postgres) columns(t *transaction, home, table string) (columns []column, err error) {
	var c column
	var plain string
	var modifier int
	var takesAnyText bool
	collect := func() error {
		columns = append(columns, describePostgres(c, plain, modifier, takesAnyText))
		return nil
	}
	err = t.Each(postgresColumns, sqlite.Args{home + quote(table)}, collect, &c.name, &c.declared, &c.staged, &plain, &modifier, &takesAnyText)
	return columns, err
}

// plainTypes are those whose limits are known here. The server is asked about the values of all others.
var plainTypes = map[string]column{
	"text":                        {family: textFamily},
	"character varying":           {family: textFamily},
	"bpchar":                      {family: textFamily},
	"name":                        {family: textFamily},
	`"char"`:                      {family: textFamily},
	"bytea":                       {family: binaryFamily},
	"boolean":                     {family: booleanFamily},
	"smallint":                    {family: integerFamily, bits: 16},
	"integer":                     {family: integerFamily, bits: 32},
	"bigint":                      {family: integerFamily, bits: 64},
	"numeric":                     {family: decimalFamily, wholeDigits: 131_072, fractionDigits: 16_383},
	"real":                        {family: floatFamily, bits: 32},
	"double precision":            {family: floatFamily, bits: 64},
	"date":                        {family: timeFamily, time: rows.Type{Kind: rows.Date}},
	"timestamp without time zone": {family: timeFamily, time: rows.Type{Kind: rows.Timestamp}, fractionDigits: 6},
	"timestamp with time zone":    {family: timeFamily, time: rows.Type{Kind: rows.Timestamp, UTC: true}, fractionDigits: 6},
}

// keepsMicroseconds is a probe for a time that would be rounded.
const keepsMicroseconds = `v !~ '[.][0-9]{6}0*[1-9]'`

// silentChanges has probes for the types that drop a part of a text without a word.
var silentChanges = map[string]string{
	"name":                   `v::name::text = v`,
	`"char"`:                 `v::"char"::text = v`,
	"money":                  `CASE WHEN v ~ '^ *[+-]?[0-9]*[.]?[0-9]+ *$' THEN v::money::numeric = v::numeric ELSE true END`,
	"interval":               keepsMicroseconds,
	"time with time zone":    keepsMicroseconds + ` AND v !~ '[0-9][-/][0-9]+[-/]'`,
	"time without time zone": keepsMicroseconds + ` AND v !~ '[0-9][-/][0-9]+[-/]' AND v::time::timetz = v::timetz`,
}

// describePostgres completes a column, given its base type without its modifier.
func describePostgres(named column, plain string, modifier int, takesAnyText bool) column {
	c := plainTypes[plain]
	c.name = named.name
	c.declared = named.declared
	c.staged = named.staged
	const header = 4 // which the modifiers of text and of numbers count in
	var probes []string
	switch {
	case modifier == noModifier:
	case c.family == textFamily:
		c.length = modifier - header
	case c.family == timeFamily:
		c.fractionDigits = modifier
	case c.family == decimalFamily:
		// The precision is in the high half, and the scale is a signed number of 11 bits.
		c.fractionDigits = (((modifier - header) & 0x7FF) ^ 0x400) - 0x400
		c.wholeDigits = (modifier-header)>>16 - c.fractionDigits
	default:
		probes = append(probes, asText("CAST(v AS "+c.staged+")")+" = "+asText("CAST(v AS "+plain+")"))
	}
	if probe := silentChanges[plain]; probe != "" {
		probes = append(probes, probe)
	}
	isDomain := c.declared != c.staged
	if len(probes) > 0 || isDomain || c.family == otherFamily || (c.family == textFamily && !takesAnyText) {
		c.probe = strings.Join(append(probes, c.readsText()), " AND ")
	}
	return c
}

// readsText is the probe that asks no more than that a text is a value of the column's type.
func (c column) readsText() string { return asText("CAST(v AS "+c.declared+")") + " IS NOT NULL" }

package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/text/redact"
)

// Table holds the settings of a table: flags of the ingest command, and the keys of
// a receiver's table section.
type Table struct {
	Into string // in a receiver, empty for the receiver's own

	Schema                         string
	Copybook                       string
	Encoding                       string
	RecordFormat, RecordDescriptor string
	TablePerType                   bool
	SourceFormat                   string
	FilenameColumn                 string
	Rejects                        string
	OnChange, OnRepeat             string

	Format string
	// With neither GuardFormulas nor ExactText, a new CSV table is guarded and an old one stays as it is.
	GuardFormulas, ExactText bool
	PartitionBy              string
	PartitionLayout          string

	Table        string
	Key          []string
	OrderBy      string
	DeleteMarker string
}

// Settings implements Group.
func (t *Table) Settings() []Setting {
	return []Setting{
		tableIntoSetting(&t.Into),
		single("schema", &t.Schema, verbatim, "", "the `FILE` that describes the columns; CSV, Avro, Parquet and ORC need none").asPath(),
		single("copybook", &t.Copybook, verbatim, "", "the COBOL copybook `FILE` that describes a mainframe file's records").asPath(),
		encodingSetting(&t.Encoding),
		recordFormatSetting(&t.RecordFormat),
		recordDescriptorSetting(&t.RecordDescriptor),
		toggle("table-per-type", &t.TablePerType, "", "give each of the schema's record-types a table: INTO/TYPE, or TABLE_TYPE in a database"),
		sourceFormatSetting(&t.SourceFormat),
		filenameColumnSetting(&t.FilenameColumn),
		single("rejects", &t.Rejects, verbatim, "", "put files of bad rows in this `DIR` (default: .piecewise/table/rejects)").asPath(),
		single("on-change", &t.OnChange, oneOf("add", "replace"), "", "a file that changed in place: `add|replace` its rows (default: refuse it)"),
		single("on-repeat", &t.OnRepeat, oneOf("skip", "add"), "skip", "a file with a name and content that the table has: `skip|add` it"),
		single("format", &t.Format, trimmed, "", "write `csv|jsonl|parquet|avro|orc` (default csv)"),
		t.guardSetting(),
		single("partition-by", &t.PartitionBy, trimmed, "", "keep the rows of each value of this `COLUMN` apart"),
		single("partition-layout", &t.PartitionLayout, trimmed, "", "as COLUMN=value/, one file a value, or year/month/day: `hive|flat|date` (default hive)"),
		tableNameSetting(&t.Table),
		commaList("key", &t.Key, trimmed, "merge rows by these `COLUMNS`, such as region,id (default: add them)"),
		single("order-by", &t.OrderBy, trimmed, "", "in a merge, the highest value of this `COLUMN` wins (default: the newest file)"),
		single("delete-marker", &t.DeleteMarker, trimmed, "", "in a merge, a row with `COLUMN=VALUE` deletes its key"),
	}
}

func (t *Table) guardSetting() Setting {
	setting := toggle("guard-formulas", &t.GuardFormulas, "", "in CSV, put ' before text that a spreadsheet would run (default for a new table; =false for exact text)")
	set := setting.set
	setting.set = func(value string) error {
		err := set(value)
		t.ExactText = !t.GuardFormulas
		return err
	}
	return setting
}

// DefaultFilenameColumn is the column for a source's path.
const DefaultFilenameColumn = "FileName"

func filenameColumnSetting(field *string) Setting {
	return single("filename-column", field, trimmed, DefaultFilenameColumn, "the `NAME` of the column for the source's path; '' for none")
}

// Validate implements Group. What needs the schema is checked when the table is opened.
func (*Table) Validate() error { return nil }

func tableIntoSetting(field *string) Setting {
	return single("into", field, location, "", "the table: a `DIR`, a store's URL, an SQLite file or a postgres:// URL").asPath()
}

func tableNameSetting(field *string) Setting {
	return single("table", field, trimmed, "", "the table's `NAME` in a database (default for SQLite: the file's)")
}

func encodingSetting(field *string) Setting {
	return single("encoding", field, trimmed, "", "the `NAME` of the sources' encoding, in place of the schema's")
}

func recordFormatSetting(field *string) Setting {
	return single("record-format", field, oneOf("fixed", "variable", "blocked", "lines"), "",
		"a mainframe file's records are `fixed|variable|blocked|lines` (default fixed)")
}

func recordDescriptorSetting(field *string) Setting {
	return single("record-descriptor", field, oneOf("zos", "non-counting", "little-endian", "little-endian-non-counting"), "",
		"the `KIND` of descriptor words: zos (the default), non-counting, little-endian or little-endian-non-counting")
}

func sourceFormatSetting(field *string) Setting {
	return single("source-format", field, trimmed, "", "read the sources as `fixed|csv|avro|parquet|orc` (default: by content and extension)")
}

// commaList binds a key that may be repeated, or hold several values with commas between.
func commaList[T any](key string, field *[]T, parse func(string) (T, error), help string) Setting {
	setting := list(key, field, parse, help)
	add := setting.set
	setting.set = func(values string) error {
		for value := range strings.SplitSeq(values, ",") {
			if err := add(value); err != nil {
				return err
			}
		}
		return nil
	}
	return setting
}

// tableSection is a receiver's key for landing files as rows.
func tableSection(field **Table) Setting {
	return Setting{Key: "table", Form: Section, Help: "land files as rows of a table", section: func(d document, node *yaml.Node) error {
		*field = new(Table)
		return d.read(node, *field)
	}}
}

// settleTable lets a receiver and its table share one into, and refuses what only a file can have.
func (r *Receiver) settleTable() error {
	if r.Table == nil {
		return nil
	}
	r.Into = cmp.Or(r.Into, r.Table.Into)
	r.Table.Into = cmp.Or(r.Table.Into, r.Into)
	for key, value := range map[string]string{
		"name": r.Name, "permissions": r.Permissions, "owner": r.Owner, "group": r.Group, "script": r.Script,
		"target-encoding": r.TargetEncoding, "target-newline": r.TargetNewline,
	} {
		if value != "" {
			return option.Errorf(key, value, "it is for files, but this receiver lands rows in a table: drop one of the two")
		}
	}
	switch {
	case r.ToParquet:
		return option.Errorf("convert", "parquet", "for a table, put format: parquet in its section")
	case !slices.Contains([]aggregator.Policy{aggregator.Update, aggregator.Replace, aggregator.Append}, r.IfExists):
		return option.Errorf("if-exists", string(r.IfExists), "it is for files; in the table section, on-change and on-repeat say what a known name does")
	case redact.IsURL(r.Table.Into):
		return option.SettleState(&r.State)
	}
	return nil
}

// Ingest holds the settings of the ingest command.
type Ingest struct {
	Selection
	Table Table
	// OnChange is Table.OnChange.
	OnChange string
	Settle   time.Duration
	Events   string
}

// Settings implements Group.
func (i *Ingest) Settings() []Setting {
	return slices.Concat(i.Table.Settings(), []Setting{
		single("settle", &i.Settle, duration, spell(option.DefaultSettle), "on a share or a server, a file to delete or archive must be still for this `TIME`"),
	}, i.Selection.Settings(), []Setting{eventsSetting(&i.Events)})
}

// Validate implements Group.
func (i *Ingest) Validate() error {
	i.OnChange = cmp.Or(i.Table.OnChange, i.OnChange)
	i.Table.OnChange = i.OnChange
	if slices.Contains(i.Source, "-") {
		return option.Errorf("source", "-", "a table takes files, so that it can tell which it has: save the input as one")
	}
	return errors.Join(i.Selection.Validate(), option.Require("into", i.Table.Into != "", "a folder, an SQLite file or a postgres:// URL"))
}

// Detect holds the settings of the schema detect command. Those that a schema
// file also has take the place of the file's.
type Detect struct {
	Selection
	Schema, Encoding, SourceFormat string

	Names          []string
	Starts, Widths []int

	SkipRows, HeaderRows, RecordLength int
	RecordSeparator, Pad               string
	NoHeader                           bool // header-rows was given as 0
}

// Settings implements Group.
func (d *Detect) Settings() []Setting {
	return slices.Concat([]Setting{
		single("schema", &d.Schema, verbatim, "", "complete the schema in this `FILE`"),
		commaList("names", &d.Names, trimmed, "the columns' `NAMES`, such as id,city (default: from the header)"),
		commaList("starts", &d.Starts, number, "where they start, from 0: `NUMBERS` such as 0,8 (default: end to end)"),
		commaList("widths", &d.Widths, number, "their widths: `NUMBERS` such as 6,20 (default: from the blanks between them)"),
		encodingSetting(&d.Encoding),
		sourceFormatSetting(&d.SourceFormat),
		single("skip-rows", &d.SkipRows, number, "", "pass over `N` lines at the top, such as a title"),
		d.headerSetting(),
		single("record-length", &d.RecordLength, number, "", "each row has `N` characters, and no separator"),
		single("record-separator", &d.RecordSeparator, verbatim, "", "rows end in this `TEXT` (default: any line end)"),
		single("pad", &d.Pad, verbatim, "", "the `CHARACTER` that fills columns (default: a space)"),
	}, d.pickingSettings())
}

func (d *Detect) headerSetting() Setting {
	setting := single("header-rows", &d.HeaderRows, number, "", "then `N` lines are a header, the first with the names; 0 for none")
	set := setting.set
	setting.set = func(value string) error {
		err := set(value)
		d.NoHeader = d.HeaderRows == 0
		return err
	}
	return setting
}

// Validate implements Group.
func (d *Detect) Validate() error {
	count := max(len(d.Names), len(d.Starts), len(d.Widths))
	differs := func(length int) bool { return length != 0 && length != count }
	switch {
	case differs(len(d.Names)) || differs(len(d.Starts)) || differs(len(d.Widths)):
		return option.Errorf("names", "", "there are %d names, %d starts and %d widths: give as many of each", len(d.Names), len(d.Starts), len(d.Widths))
	case slices.Contains(d.Widths, 0):
		return option.Errorf("widths", "0", "a column is at least 1 wide")
	}
	return errors.Join(option.Require("widths", len(d.Starts) == 0 || len(d.Widths) > 0, "a width for each start"), d.Selection.Validate())
}

// Copybook holds the settings of the schema copybook command.
type Copybook struct {
	Schema, Encoding, RecordFormat, RecordDescriptor string
}

// Settings implements Group.
func (c *Copybook) Settings() []Setting {
	return []Setting{
		single("schema", &c.Schema, verbatim, "", "add the keys of the schema in this `FILE`, such as record-types"),
		encodingSetting(&c.Encoding),
		recordFormatSetting(&c.RecordFormat),
		recordDescriptorSetting(&c.RecordDescriptor),
	}
}

// Validate implements Group.
func (*Copybook) Validate() error { return nil }

// Clear holds the settings of the table clear command, which the other table commands share.
type Clear struct {
	Into, Table, State string
}

// Settings implements Group.
func (c *Clear) Settings() []Setting {
	return []Setting{tableIntoSetting(&c.Into), tableNameSetting(&c.Table), stateSetting(&c.State)}
}

// Validate implements Group.
func (c *Clear) Validate() error {
	return errors.Join(option.Require("into", c.Into != "", "the table's folder, SQLite file or postgres:// URL"), option.SettleState(&c.State))
}

// Loads holds the settings of the table loads command.
type Loads struct {
	Clear
	JSON bool
}

// Settings implements Group.
func (l *Loads) Settings() []Setting {
	return append(l.Clear.Settings(), toggle("json", &l.JSON, "", "print a JSON object a line"))
}

// Undo holds the settings of the table undo command.
type Undo struct {
	Clear
	FilenameColumn string
}

// Settings implements Group.
func (u *Undo) Settings() []Setting {
	return append(u.Clear.Settings(), filenameColumnSetting(&u.FilenameColumn))
}

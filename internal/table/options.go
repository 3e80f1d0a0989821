package table

// DefaultFilenameColumn is the column for a source's path.
const DefaultFilenameColumn = "FileName"

// Options describe a table. Each is the flag of the ingest command that has its name.
type Options struct {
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

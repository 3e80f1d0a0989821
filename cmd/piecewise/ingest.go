package main

import (
	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/ingest"
	"github.com/piecewise-mft/piecewise/internal/source"
	"github.com/piecewise-mft/piecewise/internal/table"
)

func ingestCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "ingest SOURCE... --into TABLE",
		Short: "Load mainframe, fixed-width, CSV, Avro, Parquet or ORC files into a typed table",
		Long: `Load the rows of files into a folder of data files, SQLite or PostgreSQL, where --key
merges them. A file's rows are loaded once: a second run takes only new files. Bad rows
go to a rejects file, and make the run fail unless the schema has an error-threshold.

Fixed-width files need a --schema, which "piecewise schema detect" proposes:

  columns:
    - {name: id, start: 0, width: 6, type: integer}
    - {name: amount, start: 6, width: 9, type: decimal, scale: 2}

Mainframe files need their COBOL --copybook, and are read as IBM037 unless --encoding is given.`,
		Example: `  piecewise ingest extracts --schema sales.yaml --into sales --format parquet --partition-by state
  piecewise ingest ORDERS.DAT --copybook orders.cpy --record-format variable --into orders
  piecewise ingest customers.csv --into customers --partition-by state --partition-layout flat
  piecewise ingest changes --schema changes.yaml --into shop.db --key id --order-by seq --delete-marker op=D`,
		Args: onlySources,
	}
	var settings config.Ingest
	var process config.Process
	load := bind(command, &settings, &process)
	command.RunE = func(command *cobra.Command, sources []string) error {
		if err := load(sources...); err != nil {
			return err
		}
		tuneCollector(2) // a load may take twice the memory of an agent
		s := newSession(process, false)
		options := ingest.Options{Settings: source.Settings(settings.Selection), Table: table.Options(settings.Table), Settle: settings.Settle, Events: settings.Events}
		job, err := ingest.New(command.Context(), options, s.Output("ingester", "ingest", settings.Events))
		if err != nil {
			return err
		}
		return s.serve(command.Context(), job.Run)
	}
	return command
}

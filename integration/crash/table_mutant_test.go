//go:build linux

package crash_test

// The syncs of tables.
func init() {
	const database = "internal/table/merge/sqlite/sqlite.go"
	hive := tableLoads["hive"].losePower
	mutations = append(mutations, []mutation{
		{"a table's staged data", "internal/table/files/files.go", "durable.SyncFiles(durable.Paths{}, t.staged)", withoutIt, hive},
		{"a table's staged names", "internal/table/files/files.go", `durable.SyncFolder(t.stage(""))`, withoutIt, hive},
		{"a table's folders", "internal/table/files/publish.go", "durable.SyncFolders(durable.Paths{}, slices.Collect(maps.Keys(touched))...)", withoutIt, hive},
		{"a table's data files' names", "internal/table/files/publish.go", "durable.SyncFolders(durable.Paths{}, slices.Collect(maps.Keys(filled))...)", withoutIt, hive},
		{"bad rows", "internal/table/rejects/rejects.go", "r.file.Sync()", withoutIt, hive},
		{"the name of the bad rows' file", "internal/table/rejects/rejects.go", "durable.SyncFolder(filepath.Dir(r.Path))", withoutIt, hive},
		{
			"a table in SQLite", database, `"_pragma=synchronous(EXTRA)"`,
			`func() string { if MUTANT { return "_pragma=synchronous(FULL)" }; return SAME }()`, tableLoads["SQLite"].losePower,
		},
		{"a killed load's commit", database, "durable.SyncFolder(folder)", withoutIt, killAtCommit},
		{"a killed load's log", database, `durable.SyncFiles(durable.Paths{}, []string{string(f) + "-wal"})`, withoutIt, killAtLog},
	}...)
	exemptions = append(exemptions, exemption{database, "_pragma=fullfsync(ON)", "It has an effect only on macOS, where no fault test runs."})
}

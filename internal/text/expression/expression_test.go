package expression

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var payroll = Env{
	FileInfo: FileInfo{
		Filename: "pay_20260131.dat", File: "/srv/in/eu/pay_20260131.dat", Size: 1_500_000,
		LastModifiedTime: time.Date(2026, 2, 3, 16, 5, 6, 7e6, time.Local),
		Permissions:      "0640", Owner: "hr", Group: "staff",
		Facts:    map[string]string{"bucket": "b", "objectKey": "eu/k", "etag": "e1"},
		Metadata: map[string]string{"cost-center": "42"},
	},
	TargetName: "eu/pay_20260131.dat", SourceHost: "mvs1", TransferID: "00ff",
	Properties: map[string]any{"region": "eu", "run": int32(7), "list": []any{1}},
}

func render(text string, env Env) (string, error) {
	template, err := CompileTemplate(text)
	if err != nil {
		return "", err
	}
	return template.Render(env)
}

func wantError(t *testing.T, input string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		t.Errorf("%s: got %v, want one line with %q", input, err, want)
	}
}

func TestTemplatesRender(t *testing.T) {
	for _, c := range [][2]string{
		{"${fileInfo.filename}.json", "pay_20260131.dat.json"},
		{"${ sourceHost }/${transferId}/${targetName}", "mvs1/00ff/eu/pay_20260131.dat"},
		{"${fileInfo.size} ${fileInfo.size / MB} ${fileInfo.size * 1e3}", "1500000 1.5 1500000000"},
		{"${fileInfo.owner}:${fileInfo.group}:${fileInfo.permissions}", "hr:staff:0640"},
		{"${fileInfo.bucket} ${fileInfo.objectKey} ${fileInfo.etag} ${fileInfo.metadata['cost-center']}", "b eu/k e1 42"},
		{`${properties.region}${properties.run}${properties.none ?? "-"}`, "eu7-"},
		{"$${a} $1 ${'}'} ${{'k': 'v'}.k}", "${a} $1 } v"},
		{"${stem(targetName)} ${extension(targetName)} ${dirName(targetName)} ${baseName('C:\\\\in\\\\a.b')}", "pay_20260131 dat eu a.b"},
		{"${stem('.profile')}|${extension('a.d/b')}|${dirName('a')}|${dirName('/a')}", ".profile||.|/"},
		{`${regexReplace(fileInfo.filename, '^(\w+)_(\d+)\.dat$', '$2_$1.txt')}`, "20260131_pay.txt"},
		{`${regexReplace(fileInfo.filename, "(?P<n>\\d+)", "<${n}>$$1")}`, "pay_<20260131>$1.dat"},
		{`${regexCapture(fileInfo.filename, '\b(p)ay', 1)}${regexCapture(fileInfo.filename, 'x(y)', 1)}`, "p"},
		{`${formatDate(fileInfo.lastModifiedTime, "yyyy/MM/dd'T'HHmmssSSS 'Jan' 2 EEE DDD h a")}`, "2026/02/03T160506007 Jan 2 Tue 034 4 PM"},
		{"${strftime(fileInfo.lastModifiedTime, '%Y-%m-%d')} ${fileInfo.lastModifiedTime.Year()}", "2026-02-03 2026"},
		{`${formatDate(parseDate(regexCapture(targetName, '\d{8}', 0), 'yyyyMMdd'), 'd MMM yy')}`, "31 Jan 26"},
		{"${parseDate('v2_3Feb2026 01:02:03.450+01:00', \"'v2'_dMMMyyyy HH:mm:ss.SSSXXX\").UTC()}", "2026-02-03T00:02:03.45Z"},
		{"${'str:concat(a eq 2MB)'}", "str:concat(a eq 2MB)"},
	} {
		if got, err := render(c[0], payroll); err != nil || got != c[1] {
			t.Errorf("%s = %q, %v; want %q", c[0], got, err, c[1])
		}
	}
}

func TestStreamSetsSpellingsRender(t *testing.T) {
	for _, c := range [][2]string{
		{"${record:value('/fileInfo/filename')}.json", "pay_20260131.dat.json"},
		{`${str:concat(record:value('/fileInfo/filename'), ".json")}`, "pay_20260131.dat.json"},
		{`${record:value( "/fileInfo/permissions" )}`, "0640"},
		{"${str:concat('n', record:value('/fileInfo/size'))} ${record:attribute('file')}", "n1500000 /srv/in/eu/pay_20260131.dat"},
		{"${record:valueOrDefault('/fileInfo/metadata/x', 'none')} ${record:exists('/fileInfo/owner')}", "none true"},
		{"${file:removeExtension(file:fileName(fileInfo.file))}.${str:toUpper(file:fileExtension(fileInfo.file))}", "pay_20260131.DAT"},
		{"${file:parentPath(fileInfo.file)} ${file:pathElement(fileInfo.file, 0)} ${file:pathElement(fileInfo.file, -2)}", "/srv/in/eu srv eu"},
		{`${str:regExCapture(targetName, '_(\\d{4})', 1)} ${str:replaceAll(targetName, '\\d', '')}`, "2026 eu/pay_.dat"},
		{"${str:substring('né42', 1, 9)} ${str:indexOf('né42', '4')} ${str:length('né')} ${str:truncate('abc', 2)}", "é42 2 2 ab"},
		{"${str:matches(fileInfo.filename, 'pay')} ${str:matches(fileInfo.filename, 'p|pay.*')}", "false true"},
		{"${time:extractStringFromDate(time:millisecondsToDateTime(record:value('/fileInfo/lastModifiedTime')), 'yyyy-MM-dd HH')}", "2026-02-03 16"},
		{"${time:extractStringFromDateTZ(time:millisecondsToDateTime(0), 'UTC', 'yyyy HH z')}", "1970 00 UTC"},
		{"${fileInfo.size gt 1 ? str:trim(' a ') : 'b'}", "a"},
	} {
		if got, err := render(c[0], payroll); err != nil || got != c[1] {
			t.Errorf("%s = %q, %v; want %q", c[0], got, err, c[1])
		}
	}
}

func TestFaultsAreFoundBeforeTheFirstFile(t *testing.T) {
	for _, c := range [][2]string{
		{"${fileInfo.name}", "fileInfo has no field name: use filename"},
		{"${record:value('/fileInfo/fileName')}", "fileInfo has no field fileName"},
		{"${record:value('/text')}", "cannot read /text"},
		{"${filename}", "unknown name filename"},
		{"${shout(targetName)}", "unknown name shout"},
		{"${str:shout(targetName)}", "unknown function str:shout"},
		{"${regexReplace(targetName, '(', '')}", "missing closing )"},
		{"${str:matches(targetName, '[')}", "missing closing ]"},
		{"${targetName matches '('}", "missing closing )"},
		{"${regexReplace(targetName, '(a)', '$2')}", "has no group 2"},
		{"${regexCapture(targetName, 'a', 1)}", "has no group 1"},
		{"${formatDate(now(), 'yyyy-QQ')}", `not understood from "QQ"`},
		{"${formatDate(now(), '--')}", "has no field"},
		{"${now().In(timezone('Nowhere/Town'))}", "unknown time zone"},
		{"${stem(fileInfo.size)}", "cannot use int"},
		{"${fileInfo}", "not text"},
		{"${fileInfo.filename", "closing brace"},
		{"a${}", "empty"},
	} {
		_, err := CompileTemplate(c[0])
		wantError(t, c[0], err, c[1])
	}
}

func TestFaultsOfOneFileAreErrors(t *testing.T) {
	for _, c := range [][2]string{
		{"${properties.none}", "give a default"},
		{"${properties.list}", "not text"},
		{"${parseDate(targetName, 'yyyy')}", "is not a date of the form yyyy"},
		{"${parseDate('2026' + fileInfo.metadata['cost-center'], 'yyyyMM')}", `"202642" is not a date`},
		{"${file:pathElement(targetName, 2)}", "has no element 2"},
	} {
		_, err := render(c[0], payroll)
		wantError(t, c[0], err, c[1])
	}
}

func TestOnlyWhatIgnoresFileAndClockIsConstant(t *testing.T) {
	for text, want := range map[string]string{
		"0444": "0444", "a${2 * KiB}": "a2048",
		"${targetName}": "", "${now().Year()}": "", "${YYYY()}": "", "${time:now()}": "", "${$env.targetName}": "",
	} {
		template, err := CompileTemplate(text)
		if err != nil {
			t.Fatal(err)
		}
		if got, constant := template.Constant(); got != want || constant != (want != "") {
			t.Errorf("%s: got %q, %v", text, got, constant)
		}
	}
}

func TestAFileNameStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"${1+1}", "$1", "\xff"})).Draw(t, "name")
		if got, err := render("<${fileInfo.filename}>", Env{FileInfo: FileInfo{Filename: name}}); err != nil || got != "<"+name+">" {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestConditions(t *testing.T) {
	for text, want := range map[string]bool{
		"fileInfo.size < 2 * MB":                                   true,
		"fileInfo.size < 1.4MiB":                                   false,
		" ${record:value('/fileInfo/size') < 2000000}\n":           true,
		"${fileInfo.size le 1 mb or fileInfo.owner ne ''}":         true,
		`fileInfo.filename matches '\.csv$'`:                       false,
		"properties.run == 7 && properties.none == null":           true,
		"now() - fileInfo.lastModifiedTime < duration('-900000h')": false,
	} {
		condition, err := CompileCondition(text)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := condition.Holds(payroll); err != nil || got != want {
			t.Errorf("%s = %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"fileInfo.size": "expected bool", "${fileInfo.size} < 2": "one expression", "${": "one expression", "": "empty", "fileInfo.size < '2'": "mismatched types",
	} {
		_, err := CompileCondition(text)
		wantError(t, text, err, want)
	}
}

func TestFileInfoAsJSON(t *testing.T) {
	info := payroll.FileInfo
	info.LastModifiedTime = time.Date(2026, 2, 3, 4, 5, 6, 0, time.UTC)
	const want = `{"filename":"pay_20260131.dat","file":"/srv/in/eu/pay_20260131.dat","size":1500000,"lastModifiedTime":"2026-02-03T04:05:06Z",` +
		`"permissions":"0640","owner":"hr","group":"staff","metadata":{"cost-center":"42"},"bucket":"b","etag":"e1","objectKey":"eu/k"}`
	encoded, err := json.Marshal(info)
	if err != nil || string(encoded) != want {
		t.Fatalf("got %s, %v", encoded, err)
	}
	var decoded FileInfo
	if err := json.Unmarshal(encoded, &decoded); err != nil || !reflect.DeepEqual(decoded, info) {
		t.Fatalf("got %+v, %v", decoded, err)
	}
	encoded, err = json.Marshal(FileInfo{Filename: "a", Facts: map[string]string{"size": "9"}})
	if err != nil || string(encoded) != `{"filename":"a","file":"","size":0}` {
		t.Fatalf("got %s, %v", encoded, err)
	}
}

func TestSettingFields(t *testing.T) {
	var info FileInfo
	for field, value := range map[string]string{
		"/fileInfo/filename": "b.txt", "fileInfo.permissions": "-r--r-----", "Owner": "o", "group": "g", "file": "/f", "lastModifiedTime": "1700000000000",
	} {
		if err := info.Set(field, value); err != nil || !Settable(field) {
			t.Errorf("%s: %v", field, err)
		}
	}
	want := FileInfo{Filename: "b.txt", File: "/f", Permissions: "0440", Owner: "o", Group: "g", LastModifiedTime: time.Unix(1700000000, 0)}
	for field, value := range map[string]string{"size": "1", "filename": "../x", "permissions": "4755", "lastModifiedTime": "20260131"} {
		wantError(t, field, info.Set(field, value), field)
	}
	if !reflect.DeepEqual(info, want) {
		t.Errorf("got %+v", info)
	}
}

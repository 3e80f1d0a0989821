//go:build !windows

package charset

func systemName() string { return UTF8.Name }

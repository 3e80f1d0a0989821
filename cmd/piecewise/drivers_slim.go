//go:build slim

package main

// registerLargeDrivers registers none: the slim build leaves out the cloud SDKs, and the clients of HDFS and Kerberos.
func registerLargeDrivers() {}

//go:build slim

package main

// registerCloudDrivers registers none: the slim build leaves out the cloud SDKs.
func registerCloudDrivers() {}

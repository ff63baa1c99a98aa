// Package config holds the internal form of our scheduler plugins' arguments.
//
// +kubebuilder:object:generate=true
package config

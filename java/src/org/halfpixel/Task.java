package org.halfpixel;

/** What a recipe is for, in the C API's order. */
public enum Task { DETECT, CLASSIFY, SEGMENT }
